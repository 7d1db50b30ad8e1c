// What a segment adds to the tables that users query: processes, threads and tasks.
#pragma once

#include "store/segment.h"

void sums_tables_add(struct recording *recording, int64_t window, const struct segment *segment,
                     const struct task_runs *pieces);
