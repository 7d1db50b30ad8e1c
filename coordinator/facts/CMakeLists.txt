add_module(facts
  SOURCES aggregate.c code_sites.c covered.c event_kinds.c facts.c run.c stack_class.c task_group.c
          task_runs.c task_sweep.c time_range.c
  USES common model rules wire)
