# supc++ is GCC's static C++ support library. Only its demangler is linked.
add_module(native
  SOURCES capture.c demangle.c helper.c helper_process.c libraries.c perf.c shortcut.c
          stack_merge.c symbols.c tracer.c unwinder.c ${CMAKE_SYSTEM_PROCESSOR}.c
          helper/accessors.c helper/confine.c helper/questions.c helper/rules.c helper/serve.c
          helper/step.c helper/walk.c
  USES common os
  LIBRARIES PkgConfig::elf PkgConfig::unwind supc++)
