add_module(census
  SOURCES censuses.c worker.c
  USES codec common counters cpython discovery frameworks heap model native os rules sampling source wire
  LIBRARIES Threads::Threads)
