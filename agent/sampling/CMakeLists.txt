add_module(sampling
  SOURCES asyncio_runs.c below.c budget.c census.c child_cpu.c dump.c gpus.c inventory.c ledger.c
          meter.c obituary.c pacing.c program.c recorder.c roster.c sampler.c scope.c selection.c
          sharing.c sources.c spans.c target.c thread.c
  USES counters frameworks native source)
