// One side of a comparison: the job's time by task and stack, and how far each sum can be trusted.
#pragma once

#include "findings/run_stats.h"

struct cell {
    struct tally tally;
    uint32_t stack;
    double whole_seconds; // as if every node had been sampled, and never paused

    // Each stay in a function, or in a kind of task, is measured to within about a tick. These are
    // the sums of those ticks' squares.
    double function_variance, task_variance;
};

struct diff_input {
    struct run_stats stats;
    struct coverage coverage;
    ARRAY(struct cell) cells;

    // Of the processes that did some of the work.
    double process_seconds;
    bool has_ended; // the busiest did
    int64_t peak_kib;
    bool takes_all;
};

// With `takes_all`, every selected sample counts as work.
void diff_input_init(struct diff_input *side, struct profile *profile, bool takes_all);
void diff_input_fini(struct diff_input *side);

bool diff_input_counts(const struct diff_input *side, const struct tally *tally);
