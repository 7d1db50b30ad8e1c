add_module(checkup
  SOURCES gpu_check.c node_checkup.c permission_check.c
  USES common counters cpython discovery frameworks model native os rules source wire)
