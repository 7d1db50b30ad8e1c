// Time, summed over whatever a reader does not tell apart.
#pragma once

#include "analysis/profile.h"

enum dimension {
    BY_THREAD = 1 << 0,
    BY_STACK = 1 << 1,
    BY_TASK = 1 << 2,
    BY_STATE = 1 << 3,
};

// A dimension that was not asked for is 0.
struct total {
    uint32_t thread, stack, task, state;
    int64_t weight_ns;
};
typedef ARRAY(struct total) total_list;

// Scans the profile. Finish `totals` either way.
MUST_CHECK bool totals_collect(struct profile *profile, unsigned dimensions, total_list *totals,
                               struct error *error);
