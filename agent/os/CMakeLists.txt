add_module(os
  SOURCES access.c as_target.c attach_socket.c container.c core_timer.c descriptors.c devices.c
          elf_file.c elf_image.c exit_watch.c kernel.c kernel_thread.c maps.c memory.c own_thread.c
          pages.c procfs.c rooted_path.c target_lock.c tids.c
  USES common
  LIBRARIES PkgConfig::elf)
