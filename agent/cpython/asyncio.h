// Which asyncio task a stack belongs to.
#pragma once

#include "common/buffer.h"
#include "cpython/dict.h"
#include "cpython/stack/stack.h"

// How a task ends. No header describes one, so its coroutine is our proof.
struct asyncio_task_tail {
    remote_address coroutine, name, context;
    remote_address next, previous; // from 3.14; each the address of a `next`
};

struct asyncio {
    struct global_search current_tasks, all_tasks;
    remote_address task_set;
    int32_t name_offset; // in a task; 0 until one has been found
    int64_t next_search_ns;
    struct map tasks; // by coroutine
    dict_items items;
};

void asyncio_fini(struct asyncio *asyncio);

// Appends what a task holds as its name.
MUST_CHECK bool asyncio_read_name(const struct python *python, remote_address address,
                                  struct buffer *name);

// The task that owns the outermost coroutine of the stack just read, whose name it appends. 0 if
// there is none, or if it ended before it could be read.
remote_address asyncio_task_name(struct asyncio *asyncio, const struct python *python,
                                 const struct stack_reader *stack, int64_t now_ns,
                                 struct buffer *name);
// Of any task, or 0.
remote_address asyncio_coroutine(struct asyncio *asyncio, const struct python *python,
                                 remote_address task);
// Appends any task's name, once that has found one. False if it is done.
MUST_CHECK bool asyncio_name_task(const struct asyncio *asyncio, const struct python *python,
                                  remote_address task, struct buffer *name);
