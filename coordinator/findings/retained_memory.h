// Which lines' memory a process still holds.
#pragma once

#include "findings/line_sums.h"
#include "findings/survey.h"

// Has each line vote with the bytes that it added within `time`, and that were not freed by its
// end. Imports have no vote. Returns the most that one task added, in KiB.
int64_t retained_memory_sum(struct survey *survey, uint32_t process, struct time_range time,
                            struct line_sums *sums);
