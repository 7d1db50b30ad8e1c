pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

get_property(modules GLOBAL PROPERTY modules) # tests may see every one

# add_tool(NAME file...)
function(add_tool name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  use_modules(${name} ${modules})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

add_library(test_support STATIC bench/job.c fuzz/random.c sim/clock.c unit/scratch.c)
target_link_libraries(test_support PUBLIC PkgConfig::cmocka)
use_modules(test_support codec common model wire)

function(add_c_test folder name)
  add_tool(test_${name} ${folder}/test_${name}.c)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

foreach(name alignment batches child_cpu chunk cluster common counters descriptors known_calls labels link native
    procfs ray redact schedule snapshot spool stack_class step_clock unwinding)
  add_c_test(unit ${name})
endforeach()

add_tool(fuzz_files fuzz/files.c)
add_test(NAME fuzz_files COMMAND fuzz_files 1 20000)
add_tool(fuzz_requests fuzz/requests.c)
add_test(NAME fuzz_requests COMMAND fuzz_requests 1 300)
add_tool(fuzz_unwind fuzz/unwind.c)
add_test(NAME fuzz_unwind COMMAND fuzz_unwind 1 20000)
# These need an interpreter to read, so tests/sampling runs them.
add_tool(fuzz_memory fuzz/memory.c fuzz/damage.c)
add_tool(fuzz_heap fuzz/heap.c fuzz/damage.c)

add_c_test(sim sampler)
find_program(PYTHON python3 HINTS /usr/bin REQUIRED)
target_compile_definitions(test_sampler PRIVATE PYTHON="${PYTHON}")
add_c_test(sim service)
add_tool(random_queries sim/random_queries.c sim/random_run.c)
add_tool(simulate sim/simulate.c sim/world.c)
if(PROFCOORD_SANITIZE)
  add_test(NAME simulation COMMAND simulate 301 60)
  add_test(NAME random_queries COMMAND random_queries 101 6)
else()
  add_test(NAME simulation COMMAND simulate 1 300)
  add_test(NAME random_queries COMMAND random_queries 1 100)
endif()
add_tool(replay replay/replay.c replay/history.c)
set_tests_properties(fuzz_requests simulation PROPERTIES COST 10) # so that they start first
add_tool(close_link tools/close_link.c)
add_tool(print_dataset tools/print_dataset.c)
add_tool(print_rules tools/print_rules.c)
add_tool(swarm bench/swarm.c)
add_tool(generate bench/generate.c)
add_tool(generate_training bench/generate_training.c)
add_tool(generate_service bench/generate_service.c)
