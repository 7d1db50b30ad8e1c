// Time, summed over whatever a reader does not tell apart.
#pragma once

#include "query/profile.h"

enum dimension {
    BY_THREAD = 1 << 0,
    BY_STACK = 1 << 1,
    BY_TASK = 1 << 2,
    BY_STATE = 1 << 3,
};

enum metric {
    METRIC_TIME,
    METRIC_MEMORY,
    METRIC_GPU
};
extern const char *const metric_names[]; // ends with NULL

// A dimension that was not asked for is 0.
struct total {
    uint32_t thread, stack, task, task_source, state;
    int64_t weight_ns;
    int64_t cpu_ns;          // true only of a task
    int64_t growth_kib;      // the rises alone
    int64_t gpu_ns, gpu_kib; // the second at its peak
};
typedef ARRAY(struct total) total_list;

// In nanoseconds or bytes.
int64_t total_amount(const struct total *total, enum metric metric);

// Scans the profile. Finish `totals` either way.
MUST_CHECK bool totals_collect(struct profile *profile, unsigned dimensions, total_list *totals,
                               struct error *error);
