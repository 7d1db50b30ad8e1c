// Reads a thread's Python stack into its sample. Each read fails if a thread state is gone.
#pragma once

#include "sampling/thread.h"

// The thread's standing with the GILs of the interpreters that it has entered.
struct standing {
    bool holds;
    bool is_contested; // another thread holds one
    bool has_switched; // one changed hands since the stack was read
    bool is_collecting;
    bool is_still;  // the kernel has just shown it to be blocked
    bool is_copied; // the context's reader has its stack, from its own core
};

struct standing thread_find_standing(const struct thread *thread,
                                     const struct thread_context *context);

// Also finds its task.
MUST_CHECK bool thread_stack_read(struct thread *thread, struct thread_context *context,
                                  struct standing *standing);
MUST_CHECK bool thread_stack_read_again(struct thread *thread, struct thread_context *context);
// For one whose last read left a doubt, and that the kernel has just shown to be blocked.
MUST_CHECK bool thread_stack_read_blocked(struct thread *thread, struct thread_context *context);
