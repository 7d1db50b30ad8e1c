// Times within a run, which count from its start.
#pragma once

#include "common/base.h"
#include "common/clock.h"

// Two segments may be aligned by different clock probes, and then meet only this closely.
#define SEAM_NS MILLISECOND
// The finest slice of a rollup. Coarser ones are this times a power of two.
#define FINEST_SLICE_NS (2 * SECOND)

// It holds its start, and not its end.
struct time_range {
    int64_t start_ns, end_ns;
};

#define ALL_TIME ((struct time_range){0, INT64_MAX})

// Equal slices of time, numbered from the origin. With a step of 0 all time is slice 0.
struct time_grid {
    int64_t origin_ns, step_ns;
};

double time_range_seconds(struct time_range range);
double time_range_overlap_seconds(struct time_range a, struct time_range b);
struct time_range time_range_intersect(struct time_range a, struct time_range b);
// A range of no length overlaps those that hold its start.
static inline bool time_range_overlaps(struct time_range range, struct time_range part)
{
    return part.start_ns < range.end_ns && range.start_ns < range.end_ns &&
           (part.end_ns > range.start_ns || part.start_ns >= range.start_ns);
}
bool time_range_contains(struct time_range range, struct time_range part);
void time_range_include(struct time_range *range, struct time_range part); // a zeroed one is empty

int64_t time_round_up(int64_t time_ns, int64_t step_ns);
// Whether a sample at each multiple of the step would meet it. Every range does for a step of 0.
bool time_range_meets_step(struct time_range range, int64_t step_ns);

// Covers the range in at most `slices`. Where those are long, they are the slices of rollups.
struct time_grid time_grid_cover(struct time_range range, size_t slices);
int64_t time_grid_find(struct time_grid grid, int64_t time_ns);
struct time_range time_grid_slice(struct time_grid grid, int64_t number);
