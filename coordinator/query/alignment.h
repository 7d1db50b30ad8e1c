// From a node's monotonic clock to the run's time.
#pragma once

#include "store/recording.h"

#define NO_BOUND (-1)

struct alignment {
    clock_probes probes;        // in order of time
    int64_t fallback_offset_ns; // by real time, for when there are none
};

// For the segment's times. It may be called again for another.
void alignment_load(struct alignment *alignment, struct recording *recording, const struct run *run,
                    const struct segment_row *segment);
void alignment_fini(struct alignment *alignment);

// Drops each probe that says less of its own moment than another does. A slow one was delayed on
// one way, and nothing says which.
void alignment_prune(struct alignment *alignment);

// Interpolates between probes, which follows a drifting clock.
int64_t alignment_apply(const struct alignment *alignment, int64_t monotonic_ns);
// How wrong that can be within an interval, however the delays fell; NO_BOUND with no probes. It
// takes the clocks to drift by at most 200 ppm, or twice what the probes prove if that is more.
int64_t alignment_bound_ns(const struct alignment *alignment, int64_t start_ns, int64_t end_ns);
