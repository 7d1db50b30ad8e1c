// When each selected node was sampled, and how well that is placed in time.
#pragma once

#include "facts/covered.h"
#include "query/profile.h"

struct node_coverage {
    ARRAY(struct time_range) ranges; // in order, and within the selection
    int64_t covered_ns;
    // At worst, or in a live run for its latest segment. NO_BOUND if it has no probes or samples.
    int64_t clock_error_ns;
};

struct coverage {
    struct node_coverage *nodes; // as in the profile
    size_t count;
    size_t selected, covered; // nodes
    struct time_range whole;  // from the first start to the last end
};

void coverage_init(struct coverage *coverage, const struct profile *profile);
void coverage_fini(struct coverage *coverage);

// Whether the node was sampled all the time that any was, give or take joining and stopping.
bool coverage_is_throughout(const struct coverage *coverage, size_t node);
// Appends a line, and one for each of the first few nodes that were sampled only in part.
void coverage_describe(const struct coverage *coverage, const struct profile *profile,
                       struct buffer *text);
