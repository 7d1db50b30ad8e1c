add_module(os SOURCES access.c claim.c devices.c door.c elf_file.c elf_image.c exit_watch.c guest.c
  maps.c memory.c procfs.c task.c tids.c
  USES common PRIVATE PkgConfig::elf)
