add_module(query
  SOURCES catalog.c censuses.c coverage.c deaths.c intervals.c jobs.c labels.c metrics.c profile.c query.c
          ranking.c ray_events.c scan.c selector.c spans.c steps.c stored_jobs.c cut.c sums.c task_stats.c trace_ranking.c traces.c
  USES codec common facts model rules store trace wire)
