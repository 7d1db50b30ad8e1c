# supc++ is GCC's static C++ support library. Only its demangler is linked.
add_module(native
  SOURCES capture.c cursor.c demangle.c dwarf.c libraries.c perf.c rule.c stack_merge.c symbols.c
          tracer.c unwinder.c x86_64.c
  USES common os
  LIBRARIES PkgConfig::elf supc++)
