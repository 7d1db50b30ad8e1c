# supc++ is GCC's static C++ support library. Only its demangler is linked.
add_module(native
  SOURCES capture.c demangle.c libraries.c perf.c rules.c symbols.c tracer.c unwinder.c weave.c x86_64.c
  USES os PRIVATE PkgConfig::elf PkgConfig::unwind supc++)
