// Sums over the runs of intervals.h, and the figures of each group of tasks.
#pragma once

#include "query/intervals.h"

// As query_run(), with labels from TASK_RUN_LABELS and metrics from TASK_RUN_METRICS. The parts
// that helpers had in runs are not runs.
void query_run_on_tasks(struct profile *profile, const struct query *query, bool takes_asyncio,
                        struct aggregate *answer);

struct task_stats {
    uint32_t group; // a string
    size_t count;
    // These three are exact unless unlike durations lie within 0.4% of them.
    int64_t median_ns, upper_quartile_ns, p99_ns;
    int64_t longest_ns;
    int64_t suspended_ns;        // of asyncio tasks, in all
    int64_t peak_kib, added_kib; // the most that a task's process held, and that a task added
};

typedef ARRAY(struct task_stats) task_stats_list;

// In order of their groups. `peak_kib` needs RUN_USAGE.
void task_stats_collect(struct profile *profile, enum run_detail detail, bool takes_asyncio,
                        task_stats_list *groups);
// Its two steps. The sums are by group, then by bin of duration.
void task_stats_sum(struct profile *profile, enum run_detail detail, bool takes_asyncio,
                    struct aggregate *sums);
void task_stats_describe(const struct aggregate *sums, task_stats_list *groups);
// The same of any intervals.
void task_stats_of_runs(struct profile *profile, const struct task_runs *runs,
                        task_stats_list *groups);
