// Which task a thread's sample belongs to, and which phase of training.
#pragma once

#include "sampling/thread.h"

struct asyncio_source thread_context_asyncio(struct thread_context *context);

// From the stack that has just been read. A framework's task comes first, then one that the process
// shares, a default one, and asyncio's.
void thread_task_update(struct thread *thread, struct thread_context *context);
// For a thread that has run, and has no task of its own.
void thread_task_join_shared(struct thread *thread, struct thread_context *context);
