// Tasks that reach past the thread that runs them: to a pool of threads, or to a data loader's
// processes. A helper has the task from when it next runs until the task ends.
#pragma once

#include "sampling/thread.h"

struct sharing {
    struct shared_task sole; // if one thread alone has a task of its own
    bool is_on_main_thread;
};

void sharing_fini(struct sharing *sharing);

// Sets the context's shared task. `parents` is the parent process's offer, or null.
void sharing_update(struct sharing *sharing, struct thread_context *context,
                    const thread_list *threads, const struct shared_task *parents);
// What the process's children are working for.
const struct shared_task *sharing_offer(const struct sharing *sharing,
                                        const struct thread_context *context);
