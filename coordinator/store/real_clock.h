// From a node's real time, in which frameworks give theirs, to the run's.
#pragma once

#include "store/alignment.h"

struct real_clock {
    struct recording *recording;
    const struct run *run;
    segment_rows segments; // the node's, in order of time
    const struct segment_row *nearest;
    struct time_range aligned; // that one's
};

void real_clock_init(struct real_clock *clock, struct recording *recording, const struct run *run,
                     int64_t node);
void real_clock_fini(struct real_clock *clock);
int64_t real_clock_to_run(struct real_clock *clock, int64_t real_ns);
