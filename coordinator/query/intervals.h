// Each time that a task ran: a framework's tasks, or in a selection with none, asyncio's. Where the
// framework has timed a run, it has those times. Other intervals are a scan's events.
#pragma once

#include "facts/task_runs.h"
#include "query/query.h"

enum run_detail {
    RUN_TIMES,
    RUN_USAGE, // also memory, GPU time and overlaps, which means reading more
};

// They are cut to the filter's range, and come in order of their start. Finish the list.
void query_intervals(struct profile *profile, struct filter filter, enum run_detail detail,
                     struct task_runs *runs);

const char *task_run_origin(const struct task_run *run); // "exact", "sampled" or "child"
