// Which lines' memory a process still holds.
#pragma once

#include "findings/rules.h"

struct retained {
    int64_t task_kib;      // the most that one task added
    double start_up_bytes; // from importing and compiling, which the sums leave out
};

// Sums by line the bytes that were added within `time` and not freed by its end. Of a long time it
// reads the end, and scales that.
struct retained retained_memory_sum(struct profile *profile, uint32_t process,
                                    struct time_range time, struct line_sums *sums);
// The line with the most, if it stands out; or else its function.
struct top_line retained_memory_top(const struct line_sums *sums, struct analysis *analysis);
