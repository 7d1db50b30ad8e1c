add_module(frameworks
  SOURCES command_line.c dask.c fields.c frameworks.c kubernetes.c multiprocessing.c
          process_facts.c process_info.c ray.c ray_tasks.c step_counter.c tasks.c torch_optimizer.c
  USES common cpython model os rules wire)
