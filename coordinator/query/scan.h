// Each fact by itself, for what is drawn in order of time. Its cost follows the samples that it
// reads, so give it a resolution or a narrow filter.
#pragma once

#include "query/query.h"

struct observation {
    uint32_t thread; // an index
    struct sample sample;
    uint32_t group; // of its task: a string
    struct time_range time;
    int64_t weight_ns;  // by the node's clock, so that it is whole periods
    int64_t growth_kib; // at its end; negative for a fall
    bool begins_task;
    int64_t gpu_ns; // only in a GPU's sample, which has no length

    // Where it was read.
    const struct facts *facts;
    size_t row;
};

// Any metric of metrics.h, for a scan that keeps amounts.
int64_t observation_amount(const struct observation *seen, enum field metric);

// Processes are indexes, and times the run's. Each function may be null.
struct scan {
    struct filter filter;
    // With this, only what a sample at each of its multiples would meet.
    int64_t resolution_ns;
    bool keeps_amounts; // and whatever has growth or GPU time, which means reading all
    bool is_a_step;     // of some other work, so that it is no part of the profile's progress

    void *context;
    void (*sample)(void *context, const struct observation *seen); // each thread's come in order
    void (*gpu_sample)(void *context, const struct observation *seen);
    void (*rss)(void *context, uint32_t process, struct time_range time, struct rss rss);
    void (*reading)(void *context, const struct reading *reading);
    void (*event)(void *context, const struct event *event);
};

void profile_scan(struct profile *profile, const struct scan *scan);
