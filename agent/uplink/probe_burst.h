// Measures the coordinator's clock with a few probes, one after the other, and keeps the quickest.
#pragma once

#include "wire/link.pb-c.h"

#include <stdbool.h>

// Zeroed is idle, and due.
struct probe_burst {
    Wire__Probe best;
    int left; // probes still to be answered; set it to 0 to give the burst up
    int64_t next_ns;
};

// The caller sends a probe now, and another after each reply while any is left.
void probe_burst_begin(struct probe_burst *burst, int64_t now_ns);
// False if it awaits no such reply.
bool probe_burst_take(struct probe_burst *burst, const Wire__Probe *reply, int64_t now_ns);
