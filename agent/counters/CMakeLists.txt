add_module(counters
  SOURCES cgroup.c counter_delta.c disk_traffic.c gpu_watch.c growth.c growth_watch.c node_counters.c nvml.c
          process_counters.c resident.c span_file.c
  USES codec common model os wire
  LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
