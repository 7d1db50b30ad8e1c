add_module(cpython
  SOURCES asyncio.c asyncio_list.c code.c dict.c frame.c gil_wait.c layout.c lines.c locate.c
          object.c repr.c snapshot.c suspended.c thread_names.c threads.c
          stack/await_chain.c stack/call_confirm.c
          stack/call_find.c stack/chunk.c stack/chunk_stack.c stack/frame_confirm.c
          stack/heap_chain.c stack/heap_stack.c stack/known_calls.c stack/link.c
          stack/link_follow.c stack/look.c stack/sightings.c stack/stack.c stack/stack_link.c
          stack/still_stack.c stack/walk.c
  USES common os)
target_compile_definitions(cpython PRIVATE LAYOUT_TABLE="cpython/layouts/table.inc")
