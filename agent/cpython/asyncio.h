// Which asyncio task a stack belongs to.
#pragma once

#include "common/buffer.h"
#include "cpython/dict.h"
#include "cpython/stack/stack.h"

struct asyncio {
    struct global_search current_tasks;
    int64_t next_search_ns;
    struct map tasks; // by coroutine
    dict_items items;
};

void asyncio_fini(struct asyncio *asyncio);

// Appends what a task holds as its name.
MUST_CHECK bool asyncio_read_name(const struct python *python, remote_address object,
                                  struct buffer *name);

// Appends the name of the task that owns the outermost coroutine of the stack just read. False if
// there is none, or if it ended before it could be read.
MUST_CHECK bool asyncio_task_name(struct asyncio *asyncio, const struct python *python,
                                  const struct stack_reader *stack, int64_t now_ns,
                                  struct buffer *name);
