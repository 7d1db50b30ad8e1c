pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# add_tool(NAME SOURCES file... USES target...)
function(add_tool name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

function(add_unit_test name)
  add_tool(test_${name} SOURCES unit/test_${name}.c USES PkgConfig::cmocka ${ARGN})
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

add_unit_test(alignment analysis)
add_unit_test(batches proto)
add_unit_test(cluster cluster)
add_unit_test(common common)
add_unit_test(counters counters)
add_unit_test(labels frameworks)
add_unit_test(link proto)
add_unit_test(procfs os)
add_unit_test(ray ray)
add_unit_test(schedule cluster)
add_unit_test(spool uplink)

function(add_fuzzer name)
  add_tool(fuzz_${name} SOURCES fuzz/${name}.c fuzz/random.c USES ${ARGN})
endfunction()

add_fuzzer(files counters cpython frameworks proto)
add_test(NAME fuzz_files COMMAND fuzz_files 1 20000)
add_fuzzer(memory cpython) # needs an interpreter to read, so tests/e2e runs it

add_tool(simulate SOURCES sim/simulate.c sim/world.c fuzz/random.c USES analysis cluster uplink)
add_test(NAME simulation COMMAND simulate 1 300)
