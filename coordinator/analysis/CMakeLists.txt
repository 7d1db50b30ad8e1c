add_module(analysis
  SOURCES alignment.c coverage.c deaths.c executions.c gist.c profile.c ranking.c ray_calls.c ray_events.c
          scan.c sketch.c stints.c task_group.c task_figures.c totals.c
  USES recording)
