// Tasks that reach past the thread that runs them: to a pool of threads, or to a data loader's
// processes. A helper has the task from when it next runs until the task ends.
#pragma once

#include "sampling/thread.h"

struct task_inheritance {
    struct shared_task sole; // if one thread alone has a task of its own
    bool is_on_main_thread;
};

void task_inheritance_fini(struct task_inheritance *inheritance);

// Sets the context's shared task. `parents` is the parent process's offer, or null.
void task_inheritance_update(struct task_inheritance *inheritance, struct thread_context *context,
                             const thread_list *threads, const struct shared_task *parents);
// What the process's children are working for.
const struct shared_task *task_inheritance_offer(const struct task_inheritance *inheritance,
                                                 const struct thread_context *context);
