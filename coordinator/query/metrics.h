// The metrics that users can rank and export by. A new one is a row here, on a field of samples.
#pragma once

#include "facts/facts.h"

#define METRICS(X)                                                                     \
    X(METRIC_TIME, "time", FIELD_WALL_NS, false, "wall", "Wall time")                  \
    X(METRIC_MEMORY, "memory", FIELD_GROWTH_KIB, true, "growth", "Growth of memory")   \
    X(METRIC_GPU, "gpu", FIELD_GPU_NS, false, "gpu", "GPU time, by a coarse estimate") \
    X(METRIC_GC, "gc", FIELD_GC_NS, false, "gc", "Time in the garbage collector")

#define METRIC_ID(id, ...) id,

enum metric {
    METRICS(METRIC_ID) METRIC_COUNT
};

struct metric_spec {
    enum field field;
    bool is_memory;   // in KiB; else in nanoseconds
    const char *noun; // in the names of JSON's fields and pprof's types
    const char *title;
};

extern const struct metric_spec metric_specs[METRIC_COUNT];
extern const char *const metric_names[]; // ends with NULL

field_set metric_fields(void); // of them all
