add_module(service
  SOURCES commands.c flags.c hang_watch.c job_watch.c maintenance.c metrics.c metrics_server.c
          parts.c readings.c results.c self_check.c service.c state.c trace_import.c
  USES cluster codec common export facts findings json link model push query ray rules store trace wire)
