#include "facts/time_range.h"

double time_range_seconds(struct time_range range)
{
    return seconds_from_ns(range.end_ns - range.start_ns);
}

double time_range_overlap_seconds(struct time_range a, struct time_range b)
{
    return time_range_seconds(time_range_intersect(a, b));
}

struct time_range time_range_intersect(struct time_range a, struct time_range b)
{
    int64_t start_ns = MAX(a.start_ns, b.start_ns), end_ns = MIN(a.end_ns, b.end_ns);
    return (struct time_range){start_ns, MAX(start_ns, end_ns)};
}

bool time_range_contains(struct time_range range, struct time_range part)
{
    return part.start_ns >= range.start_ns && part.end_ns <= range.end_ns;
}

void time_range_include(struct time_range *range, struct time_range part)
{
    range->start_ns = range->end_ns ? MIN(range->start_ns, part.start_ns) : part.start_ns;
    range->end_ns = MAX(range->end_ns, part.end_ns);
}

int64_t time_round_up(int64_t time_ns, int64_t step_ns)
{
    return step_ns > 1 ? (time_ns + step_ns - 1) / step_ns * step_ns : time_ns;
}

bool time_range_meets_step(struct time_range range, int64_t step_ns)
{
    return !step_ns || time_round_up(range.start_ns, step_ns) < range.end_ns;
}

struct time_grid time_grid_cover(struct time_range range, size_t slices)
{
    struct time_grid grid = {range.start_ns, (range.end_ns - range.start_ns) / (int64_t)slices + 1};
    if (grid.step_ns <= FINEST_SLICE_NS / 2)
        return grid;
    for (grid.step_ns = FINEST_SLICE_NS;; grid.step_ns *= 2) {
        grid.origin_ns = range.start_ns / grid.step_ns * grid.step_ns;
        if (time_grid_find(grid, range.end_ns - 1) < (int64_t)slices)
            return grid;
    }
}

int64_t time_grid_find(struct time_grid grid, int64_t time_ns)
{
    return grid.step_ns ? (time_ns - grid.origin_ns) / grid.step_ns : 0;
}

struct time_range time_grid_slice(struct time_grid grid, int64_t number)
{
    int64_t start_ns = grid.origin_ns + number * grid.step_ns;
    return grid.step_ns ? (struct time_range){start_ns, start_ns + grid.step_ns} : ALL_TIME;
}
