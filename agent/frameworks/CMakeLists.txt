add_module(frameworks SOURCES clues.c dask.c frameworks.c multiprocessing.c ray.c USES cpython proto)
