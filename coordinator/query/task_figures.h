// How long the tasks of each group took, and how large they grew.
#pragma once

#include "query/profile.h"

struct task_figures {
    size_t count;
    int64_t median_ns, p99_ns, longest_ns;
    int64_t suspended_ns;        // of asyncio tasks, in all
    int64_t peak_kib, added_kib; // the most that a task's process held, and that a task added
};

// Scans the profile twice.
MUST_CHECK bool task_figures_collect(struct profile *profile,
                                     void (*take)(void *context, const char *group,
                                                  const struct task_figures *figures),
                                     void *context, struct error *error);
