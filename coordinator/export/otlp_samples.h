// A profile's sums, sorted into OTLP's services and kinds of profile.
#pragma once

#include "export/export.h"
#include "query/query.h"

// A profile has one type of sample.
enum otlp_kind {
    OTLP_RUNNING, // in samples
    OTLP_WAITING, // in nanoseconds
    OTLP_OTHER_METRIC,
    OTLP_KIND_COUNT,
};

struct otlp_sample {
    uint32_t stack, row; // the second is in the sums
    uint32_t service;    // a string
    enum otlp_kind kind;
    int64_t value;
};

struct otlp_samples {
    struct profile *profile;
    struct time_range time;
    struct query query;
    enum metric metric;
    struct aggregate sums;
    ARRAY(struct otlp_sample) list; // in order of their stacks
    uint32_t no_frame;              // a string, which names the empty stack
};

#define OTLP_FIRST_ATTRIBUTE 1 // of the query's labels

// Only the options' metric and groups count. The caller checks the profile.
void otlp_samples_init(struct otlp_samples *samples, struct profile *profile,
                       const struct export_options *options, struct time_range time);
void otlp_samples_fini(struct otlp_samples *samples);
