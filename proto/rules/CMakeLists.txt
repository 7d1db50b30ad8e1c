add_module(rules
  SOURCES paths.c rulebook.c template.c
  USES common model wire
  LIBRARIES Threads::Threads)

# Where two rules name a process's job, the first counts.
set(frameworks python libraries metaflow slurm torch transformers lightning jax
    ray dask celery pyspark airflow
    servers flask django starlette jupyter sacred)
set(all "")
foreach(name ${frameworks})
  read_watched(frameworks/${name}.rules text)
  string(APPEND all "framework\n${text}")
endforeach()
embed_text(rules frameworks "${all}")
