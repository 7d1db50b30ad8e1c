// The whole node's CPU, memory, network, disks and pressure.
#pragma once

#include "codec/encoder.h"
#include "counters/counter_delta.h"

// Zeroed has read nothing.
struct node_counters {
    struct counter_delta counter_deltas[GAUGE_COUNT];
    int64_t read_ns;
    struct map is_physical; // by a hash of an interface's name, plus 1
    struct buffer text;
};

void node_counters_fini(struct node_counters *counters);
// Adds a reading of each since the last call.
void node_counters_read(struct node_counters *counters, int64_t now_ns, struct encoder *encoder);
