// Sums. Every report, finding, comparison and profile gets its figures here.
#pragma once

#include "query/labels.h"

// What a question leaves out, beyond what the profile's selection does. Zeroed is nothing.
struct filter {
    struct time_range range;
    uint32_t process; // its index + 1
    unsigned states;
    bool is_by_node; // of the selection, only its range and nodes count
};

#define ONLY_PROCESS(index) .process = ((index) + 1)

struct query {
    enum fact_kind of; // the runs of tasks are in intervals.h
    struct filter filter;
    enum query_label by[MAX_KEY_WIDTH];
    field_set metrics;
    // With these, also by time. What falls outside the slices is left out.
    struct time_grid grid;
    size_t slices;
    bool is_rough; // a sum may count in a slice near its own, if that is cheaper
};

// The answer has a row for each combination of the labels that has any of the metrics. Finish it.
void query_run(struct profile *profile, const struct query *query, struct aggregate *answer);

// Meets every selected thread and process, and fills in their figures and the counters. Only the
// first call does anything.
void profile_load_totals(struct profile *profile);
// Whether anything was sampled.
bool profile_has_samples(struct profile *profile);
// What the profile's progress would add up to in a scan of its whole selection.
int64_t profile_count_spans(struct profile *profile);
// A line such as `loss = model(rows)` also frees the last step's graph, in no function of the
// phase. From now on, such time counts towards the phase that takes most of its line.
void profile_learn_phases(struct profile *profile);
