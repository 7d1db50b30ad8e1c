add_module(discovery
  SOURCES child_cpu.c discovery.c inventory.c program.c scope.c selection.c
  USES common cpython frameworks model os rules source wire)
