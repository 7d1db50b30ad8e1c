add_module(model
  SOURCES census.c checkup.c dictionary.c gauge.c labels.c memory_limit.c phase.c ray_jobs.c role.c sample.c
  USES common wire)
