set(table layouts/${CMAKE_SYSTEM_PROCESSOR}.inc)
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${table})
  message(FATAL_ERROR "No CPython layouts for ${CMAKE_SYSTEM_PROCESSOR}: "
                      "make agent/cpython/${table} with layouts/generate.py")
endif()

add_module(cpython
  SOURCES asyncio.c attempt.c chain.c chunk.c code.c dict.c frame.c held.c layout.c leaf.c lines.c
          locate.c object.c pipeline.c repr.c snapshot.c stack.c stack_chunked.c stack_heap.c
          suspended.c thread_names.c threads.c vigil.c
  USES os)
target_compile_definitions(cpython PRIVATE LAYOUT_TABLE="cpython/${table}")
