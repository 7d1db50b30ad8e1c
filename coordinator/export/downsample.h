// All that the page shows of a profile, in bounded memory, from one scan.
//
// Each kind of row lies on an axis: time, or else the running sum of its amounts. While there are
// too many, the step is doubled, and only rows that cover a multiple of it are kept, with their
// ends moved to such multiples. That is sampling again at a lower rate, so shares stay true.
#pragma once

#include "query/profile.h"

struct downsample_row {
    int64_t from, to; // on its axis
    int64_t at_ns;    // when, if the axis is not time
    uint32_t thread;
    struct sample sample;
    bool begins_task;
};
typedef ARRAY(struct downsample_row) downsample_rows;

struct amount_rows {
    downsample_rows rows;
    int64_t step, sum;
};

struct downsample_event {
    uint32_t process, tid, kind, name, details;
    int64_t start_ns, end_ns;
};

#define RESIDENT_MEMORY GAUGE_COUNT // a process's, as a gauge

// The highest memory, and the mean of the rest, in each of equal parts of the time.
struct series {
    struct reading what; // its gauge, owner and limit
    float *sums, *weights;
};

struct downsample {
    struct profile *profile;
    struct observers rider;
    size_t limit; // of the rows of time
    int64_t from_ns, to_ns;

    ARRAY(downsample_rows) threads;
    size_t row_count;
    int64_t step_ns;
    struct amount_rows growth, gpu; // in KiB and nanoseconds
    ARRAY(struct downsample_event) events;
    int64_t event_step_ns;
    ARRAY(struct series) series;
    size_t buckets;

    struct intern series_keys;
    ARRAY(bool) has_begun_task; // by thread, since its last row
};

// Scans the profile, for the rider's samples, intervals of RSS and readings as well. Finish the
// sketch either way.
MUST_CHECK bool downsample_init(struct downsample *downsample, struct profile *profile,
                                size_t limit, struct observers rider, struct error *error);
void downsample_fini(struct downsample *downsample);

// Halves its size, roughly.
void downsample_shrink(struct downsample *downsample);
