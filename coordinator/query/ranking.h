// Where the time went, as a table.
#pragma once

#include "query/metrics.h"
#include "query/task_stats.h"

// From RANK_TASK on, these are the labels that users can name, in their order.
enum rank_by {
    RANK_FUNCTION,
    RANK_LINE,
    RANK_TASK, // its group
    RANK_KEY,
    RANK_PROCESS,
    RANK_NODE,
    RANK_THREAD,
};

#define RANK_OF_LABEL(label) ((enum rank_by)(RANK_TASK + ((label)-BY_TASK_GROUP)))
#define RANK_SPAN RANK_OF_LABEL(BY_SPAN)
// These two are of traces, not of samples.
#define RANK_OPERATOR RANK_OF_LABEL(LABEL_COUNT)
#define RANK_KERNEL RANK_OF_LABEL(LABEL_COUNT + 1)

extern const char *const rank_by_names[]; // ends with NULL

struct ranked {
    const char *name;
    const char *file, *node; // or null
    uint32_t line, pid, tid; // or 0
    const char *launcher;    // of a kernel: the line or operator that most often is; or null
    bool is_native;          // its file is a library
    double self[METRIC_COUNT], total[METRIC_COUNT]; // time only in the states that count
    double by_state_ns[STATE_COUNT];                // its own time, in every state
    double cpu_ns, starved_ns;                      // for tasks, threads, and what is made of them
    int64_t gpu_kib;                                // the most that a process held meanwhile
    struct rss peak;                                // for a process
    struct task_stats tasks;                        // for a group
    double order[4];                                // what it is sorted by
};

struct ranking_options {
    enum rank_by by;
    enum metric metric;
    unsigned states;     // that count; with 0, running time does, or all time if nothing ran
    bool shows_plumbing; // else its time is its caller's, or that of one row for each framework
};

struct ranking {
    enum rank_by by;
    ARRAY(struct ranked) rows; // the most first
    unsigned states;           // that count
    enum metric metric;
    double sums[METRIC_COUNT], by_state_ns[STATE_COUNT];
    bool has_cpu, has_starvation;
    bool has_totals, has_durations; // rows nest; they are kinds of interval
    const char *label_key;          // or null
    struct arena texts;
};

// The profile should select every state.
void ranking_init(struct ranking *ranking, struct profile *profile, struct ranking_options options);
void ranking_fini(struct ranking *ranking);

double sum_states(const double by_state_ns[STATE_COUNT], unsigned states);
