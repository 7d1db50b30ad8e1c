// Where the time went, as a table.
#pragma once

#include "query/task_figures.h"
#include "query/totals.h"

enum rank_by {
    RANK_FUNCTION,
    RANK_LINE,
    RANK_TASK, // its group
    RANK_KEY,
    RANK_PROCESS,
    RANK_NODE,
    RANK_THREAD
};
extern const char *const rank_by_names[]; // ends with NULL

struct ranked {
    const char *name;
    const char *file, *node; // or null
    uint32_t line, pid, tid; // or 0
    bool is_native;          // its file is a library

    int64_t self_ns, total_ns;        // in the states that count
    int64_t by_state_ns[STATE_COUNT]; // its own time, in every state
    int64_t cpu_ns, starved_ns;       // for tasks, threads, and what is made of them
    int64_t self_kib, total_kib;      // of growth
    int64_t self_gpu_ns, total_gpu_ns;
    int64_t gpu_kib;           // the most that a process held meanwhile
    struct rss peak;           // for a process
    struct task_figures tasks; // for a group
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
    int64_t counted_ns, growth_kib, gpu_ns;
    int64_t by_state_ns[STATE_COUNT];
    bool has_cpu, has_starvation;
    struct arena texts;
};

// Scans the profile, which should select every state. Finish the ranking either way.
MUST_CHECK bool ranking_init(struct ranking *ranking, struct profile *profile,
                             struct ranking_options options, struct error *error);
void ranking_fini(struct ranking *ranking);

int64_t sum_states(const int64_t by_state_ns[STATE_COUNT], unsigned states);
