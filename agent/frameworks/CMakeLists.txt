add_module(frameworks
  SOURCES clues.c dask.c dask_tasks.c frameworks.c launchers.c metaflow.c multiprocessing.c ray.c
          ray_tasks.c command_line.c tasks.c
  USES cpython proto)
