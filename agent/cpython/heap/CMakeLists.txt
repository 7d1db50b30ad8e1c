add_module(heap
  SOURCES blocks.c census.c glibc.c holders.c mimalloc.c musl.c owners.c paths.c pymalloc.c
          references.c roots.c scan.c types.c unreached.c
  USES common cpython os wire)
