add_module(tracing
  SOURCES kineto.c tracing.c
  USES codec common counters cpython discovery frameworks model native os rules sampling source trace
       wire)
