// What the rules for training jobs share. docs/training.md states them.
#pragma once

#include "findings/rules.h"
#include "findings/slow_steps.h"

struct training {
    struct analysis *analysis;
    struct steps steps;
    double seconds;        // that a rank spent in steps, at the median
    struct map explained;  // the functions that a finding has named: one cause is one finding
    double saving_seconds; // of all findings so far
};

typedef void training_rule(struct training *training);
training_rule find_data_wait, find_recompilation, find_slow_rank, find_slowdown, find_stalls,
    find_step_overhead;

// In training_wording.c.

// Null if another finding has named the culprit's function. The rank may be null.
struct finding *training_add_finding(struct training *training, const char *kind,
                                     const struct rank_steps *rank, const struct culprit *culprit,
                                     double saving_seconds);
const char *say_rank(struct training *training, const struct rank_steps *rank);
const char *say_steps(struct training *training, const struct rank_steps *rank,
                      struct time_range time); // "steps 3 to 80"
const char *say_place(struct training *training, const struct culprit *culprit);
// That and what it does there; and if that is to wait for data, where the rank's loaders are then.
// Those are of every rank if `rank` is null. The finding then points at their line.
const char *say_cause(struct training *training, struct finding *finding,
                      const struct culprit *culprit, const struct rank_steps *rank,
                      struct time_range time);
const char *advise_on(const struct culprit *culprit);
