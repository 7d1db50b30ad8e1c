// From a node's monotonic clock to the run's time.
#pragma once

#include "recording/recording.h"

struct alignment {
    clock_probes probes;        // in order of time
    int64_t fallback_offset_ns; // by real time, for when there are none
};

// Keeps only the probes with nearly the shortest round trip: a slow one was delayed on one way, and
// nothing says which.
void alignment_prune(struct alignment *alignment);

// Interpolates between probes, which follows a drifting clock.
int64_t alignment_apply(const struct alignment *alignment, int64_t monotonic_ns);
