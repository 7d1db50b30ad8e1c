// The time in each kind of span that the job timed itself, or that its framework named.
#pragma once

#include "query/scan.h"
#include "query/task_stats.h"

struct span_sink {
    void *context;
    // A share of the sample was in a span of this name, which is a string, or EMPTY_STRING for
    // none. Where spans nest, it hears of each.
    void (*take)(void *context, uint32_t name, const struct observation *seen, double share,
                 bool is_innermost);
};

// Adds the durations' figures for each name, unless `groups` is null. False, having done nothing,
// if the job timed no span: the label BY_SPAN then says all, and costs less.
bool spans_read_all(struct profile *profile, struct span_sink sink, task_stats_list *groups);
