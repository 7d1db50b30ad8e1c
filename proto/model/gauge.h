// The counters of nodes, processes and GPUs.
#pragma once

#include "common/arena.h"
#include "wire/batch.pb-c.h"

#define GAUGE_COUNT (WIRE__GAUGE__GPU_USE_BY_OTHERS + 1)
#define WHOLE_NODE UINT32_MAX
#define MAX_READING (INT64_C(1) << 50)
#define PER_MILLE 1000

enum unit {
    UNIT_CORES,
    UNIT_BYTES,
    UNIT_BYTES_PER_SECOND,
    UNIT_SHARE,
    UNIT_WATTS,
};

struct gauge {
    const char *name, *label; // for programs, and for people
    enum unit unit;
};
extern const struct gauge gauges[GAUGE_COUNT];

struct unit_style {
    const char *name; // for programs, which get the stored value times `scale`
    double scale;
    const char *symbol; // for people, who get it times `shown_scale`
    double shown_scale;
};
const struct unit_style *gauge_style(Wire__Gauge gauge);

// A gauge's mean over some time. batch.proto gives the units.
struct reading {
    Wire__Gauge gauge;
    uint32_t node;    // only readers set it
    uint32_t process; // or WHOLE_NODE
    uint32_t device;  // a string of labels; empty unless it is of a GPU
    int64_t start_ns, end_ns;
    int64_t value;
    int64_t limit; // 0 for none
};

Wire__Reading *reading_export(const struct reading *reading, int64_t origin_ns,
                              struct arena *arena);
