add_module(sampling
  SOURCES below.c census.c inventory.c meter.c obituary.c program.c recorder.c sampler.c selection.c
          sharing.c spans.c target.c thread.c
  USES counters frameworks native)
