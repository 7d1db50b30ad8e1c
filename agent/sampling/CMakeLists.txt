add_module(sampling
  SOURCES census.c inventory.c program.c recorder.c sampler.c selection.c target.c thread.c
  USES frameworks)
