// The steps that took much longer than those around them, and what differed in each.
#pragma once

#include "findings/culprit.h"

struct slow_step {
    const struct rank_steps *rank; // once it is explained, the one that did the most extra work
    struct step step;              // with that rank's number
    double usual_seconds;
    struct time_range calm; // some usual steps next to it

    struct culprit culprit;
    size_t ranks; // that did about as much extra work
};
typedef ARRAY(struct slow_step) slow_steps;

// One for each time that any of a job's ranks was slow, in order of time. With `takes_all`, also
// first steps, and those that are only a little slower than usual.
void slow_steps_find(const struct steps *steps, bool takes_all, slow_steps *found);
// It reads the step's samples, and those of the calm.
// `hidden`, which may be null, gets the cause of a shorter stall on another rank, if there is one.
void slow_step_explain(const struct steps *steps, struct slow_step *slow, struct slow_step *hidden);

double slow_step_extra_seconds(const struct slow_step *slow);
