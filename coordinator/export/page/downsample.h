// All that the page draws of a profile, in bounded memory.
//
// Each kind of row lies on an axis: time, or else the running sum of its amounts. While there are
// too many, the step is doubled, and only rows that cover a multiple of it are kept, with their
// ends moved to such multiples. That is sampling again at a lower rate, so shares stay true.
#pragma once

#include "query/scan.h"

struct downsample_row {
    int64_t from, to; // on its axis
    int64_t at_ns;    // when, if the axis is not time
    uint32_t thread, group;
    struct sample sample;
    bool begins_task;
};

typedef ARRAY(struct downsample_row) downsample_rows;

struct amount_rows {
    downsample_rows rows;
    int64_t step, sum;
};

struct downsample_event {
    uint32_t process, kind, name, details;
    struct time_range time;
};

struct event_rows {
    ARRAY(struct downsample_event) rows;
    int64_t step_ns;
};

struct downsample {
    struct profile *profile;
    size_t limit; // of the rows of time
    ARRAY(downsample_rows) threads;
    size_t row_count;
    int64_t step_ns;
    struct amount_rows growth, gpu; // in KiB and nanoseconds
    bool scans_amounts;             // else they are from rollups, without the names of their tasks
    struct event_rows events, kernels; // apart, since the second can be so many
    ARRAY(bool) has_begun_task;        // by thread, since its last row
};

// `range` is the part of the selection that the run has.
void downsample_init(struct downsample *downsample, struct profile *profile,
                     struct time_range range, size_t limit, bool wants_amounts);
void downsample_fini(struct downsample *downsample);

// Halves its size, roughly.
void downsample_shrink(struct downsample *downsample);
