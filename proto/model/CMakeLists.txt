add_module(model
  SOURCES dictionary.c gauge.c labels.c phase.c ray_jobs.c role.c sample.c
  USES common wire)
