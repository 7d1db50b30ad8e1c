// What the rules know of a run, from a few queries. Its size follows the numbers of processes,
// lines and kinds of task, and not the run's length. A rule that has a suspect asks for the detail.
#pragma once

#include "findings/tally.h"
#include "query/coverage.h"
#include "query/task_stats.h"

#define BUCKETS 64 // equal parts of the time, of which the last may be past its end

// One process's runs of one group of tasks.
struct worker_task_stats {
    uint32_t group, process;
    size_t count;
    double seconds, squares; // of their durations
    int64_t longest_ns;
    struct time_range span;
};

void worker_task_stats_add(struct worker_task_stats *sum, const struct worker_task_stats *worker);
double worker_task_stats_variance_of_mean(const struct worker_task_stats *worker);

struct process_series {
    float in_task[BUCKETS]; // seconds
    float lowest[BUCKETS];  // private KiB
    size_t peak_bucket;     // the first in which that was highest
};

struct stack_tally {
    struct tally tally;
    uint32_t stack;
};
typedef ARRAY(struct stack_tally) stack_tally_list;

struct run_stats {
    struct profile *profile;
    bool has_workers;                        // of a framework, or any task
    ARRAY(struct worker_task_stats) workers; // in the order of their groups

    // Only for findings.
    struct time_grid buckets;
    struct time_range whole; // that was sampled
    ARRAY(struct tally) tallies;
    struct aggregate by_bucket; // their wall time, row for row
    stack_tally_list stacks;
    task_stats_list groups;
    ARRAY(struct process_series) processes; // as in the profile
};

// A rough sum can be a whole leaf window from where it belongs.
static inline bool may_be_rough(struct time_grid grid)
{
    return grid.step_ns >= MINUTE;
}

void run_stats_init(struct run_stats *stats, struct profile *profile);
void run_stats_complete(struct run_stats *stats, const struct coverage *coverage); // for findings
// Those with any elapsed time. Only the first call asks.
const stack_tally_list *run_stats_load_stacks(struct run_stats *stats);
void run_stats_fini(struct run_stats *stats);
