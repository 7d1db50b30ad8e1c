// The asyncio tasks that a process has now, running or not.
#pragma once

#include "cpython/asyncio.h"

typedef ARRAY(remote_address) asyncio_task_list;

// Replaces `tasks`. False if there are more than `limit`, or they changed while they were read. It
// needs asyncio_task_name() to have succeeded once.
MUST_CHECK bool asyncio_list(struct asyncio *asyncio, const struct python *python,
                             const struct threads *threads, size_t limit, asyncio_task_list *tasks);
