// Tells when the coordinator cannot keep up, and by how much to lower the rate until it can.
#pragma once

#include "common/base.h"

// How things stand at one moment.
struct load {
    size_t sampling_nodes;
    size_t lagging_nodes;  // of those: several of their batches wait for a receipt
    int64_t window_lag_ns; // how long a segment has waited for its window; 0 if none waits
};

// Zeroed is empty.
struct overload {
    int halvings;          // of the rate
    bool is_intake_behind; // at the last check
    int64_t restored_ns;   // when it was last doubled; 0 if it has been halved since
    int relapses;          // each doubles the calm that must precede another try

    // Since the last change.
    struct overload_signs {
        int lagging_checks, busy_checks; // in a row
        int64_t first_lag_ns;            // of windows, when those busy checks began
        int round_checks, round_busy_checks;
        int calm_rounds; // in a row
    } signs;
};

// Call it once a second.
void overload_check(struct overload *overload, struct load load, int64_t now_ns);
int64_t overload_period_ns(const struct overload *overload, int64_t wanted_ns);
