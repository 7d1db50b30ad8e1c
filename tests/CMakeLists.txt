pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

function(add_unit_test name)
  add_executable(test_${name} unit/test_${name}.c)
  target_link_libraries(test_${name} PRIVATE PkgConfig::cmocka ${ARGN})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

add_unit_test(alignment analysis)
add_unit_test(batches proto)
add_unit_test(cluster cluster)
add_unit_test(common common)
add_unit_test(link proto)
add_unit_test(procfs os)
add_unit_test(schedule cluster)
add_unit_test(spool uplink)

function(add_fuzzer name)
  add_executable(fuzz_${name} fuzz/${name}.c fuzz/random.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

add_fuzzer(files cpython proto)
add_test(NAME fuzz_files COMMAND fuzz_files 1 20000)
add_fuzzer(memory cpython) # needs an interpreter to read, so tests/e2e runs it
