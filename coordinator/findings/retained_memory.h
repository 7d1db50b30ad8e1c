// Which lines' memory a process still holds.
#pragma once

#include "findings/rules.h"

// Sums by line the bytes that were added within `time` and not freed by its end, ignoring imports.
// Returns the most that one task added, in KiB. Of a long time it reads the end, and scales that.
int64_t retained_memory_sum(struct profile *profile, uint32_t process, struct time_range time,
                            struct line_sums *sums);
// The line with the most, if it stands out; or else its function.
struct top_line retained_memory_top(const struct line_sums *sums, struct analysis *analysis);
