add_module(counters
  SOURCES cgroup.c disk_traffic.c gpu_watch.c growth.c node_counters.c nvml.c odometer.c process_counters.c
          resident.c span_file.c
  USES os proto PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
