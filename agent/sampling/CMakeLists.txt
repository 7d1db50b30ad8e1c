add_module(sampling
  SOURCES below.c census.c dump.c gpus.c inventory.c ledger.c meter.c obituary.c program.c recorder.c roster.c sampler.c selection.c
          sharing.c sources.c spans.c target.c thread.c
  USES counters frameworks native source)
