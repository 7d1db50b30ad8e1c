add_module(query
  SOURCES alignment.c coverage.c deaths.c executions.c profile.c ranking.c ray_calls.c ray_events.c
          scan.c stack_class.c stints.c task_figures.c task_group.c totals.c
  USES codec common model store wire)
