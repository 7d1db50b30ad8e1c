// From a node's monotonic clock to the run's time.
#pragma once

#include "facts/covered.h"
#include "store/recording.h"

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
// The probes that decide it within a range, as a part of its own.
clock_probes alignment_probes_around(const struct alignment *alignment, struct time_range range);
// Computes the wanted fields while the facts are on the node's clock, so that a length is whole
// periods, and then moves them to the run's.
void alignment_finish_facts(const struct alignment *alignment, field_set wanted,
                            struct facts *facts);
struct time_range alignment_apply_range(const struct alignment *alignment, struct time_range range);

// How wrong it can be within an interval, however the delays fell; NO_BOUND with no probes. It
// takes the clocks to drift by at most 200 ppm, or twice what the probes prove if that is more.
int64_t alignment_bound_ns(const struct alignment *alignment, int64_t start_ns, int64_t end_ns);
