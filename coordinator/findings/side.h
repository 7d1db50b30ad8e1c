// One side of a comparison: the job's time by task and stack, and how far each sum can be trusted.
#pragma once

#include "findings/survey.h"

struct cell {
    struct tally tally;
    uint32_t stack;
    double whole_seconds; // as if every node had been sampled, and never paused

    // Each stay in a function, or in a kind of task, is measured to within about a tick. These are
    // the sums of those ticks' squares.
    double function_variance, task_variance;
};

struct side {
    struct survey survey;
    struct coverage coverage;
    ARRAY(struct cell) cells;

    // Of the processes that did some of the work.
    double process_seconds;
    bool has_ended; // the busiest did
    int64_t peak_kib;

    struct intern keys;
    ARRAY(struct stay) stays; // by thread
    ARRAY(double) work;       // by process
    double *node_factors;
    bool takes_all;
};

// Scans the profile. With `takes_all`, every selected sample counts as work. Finish it either way.
MUST_CHECK bool side_init(struct side *side, struct profile *profile, bool takes_all,
                          struct error *error);
void side_fini(struct side *side);

bool side_counts(const struct side *side, const struct tally *tally);
