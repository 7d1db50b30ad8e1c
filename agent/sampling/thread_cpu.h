// What the scheduler says of a thread since the last look. Both calls fail if the thread is gone.
#pragma once

#include "sampling/thread.h"

struct cpu_check {
    struct thread_usage growth;
    bool is_usage_put_off;
    bool is_still_running; // so that the kernel need not be asked for its state
    bool has_run;
};

MUST_CHECK bool thread_cpu_check(struct thread *thread, struct thread_context *context,
                                 bool holds_gil, bool has_gil_switched, struct cpu_check *found);
// Never put off.
MUST_CHECK bool thread_cpu_read(struct thread *thread, struct thread_context *context,
                                struct thread_usage *growth);
