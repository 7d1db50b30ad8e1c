// Keeps a target that is costly to read from taking the agent's time from the others. It pays with
// its own rate.
#pragma once

#include "common/clock.h"

#include <stdbool.h>

// What one target may use.
struct allowance {
    int64_t period_ns; // or a few milliseconds, if that is longer
    int64_t tick_ns;   // after which it leaves its other threads for the next tick
    double cpu_share;  // of a core, on average
    bool has_neighbours;
};

// Zeroed has not been read yet.
struct pacing {
    int64_t due_ns; // it rests until then
    int64_t start_ns, start_cpu_ns, last_read_ns;
    // The last read that outlasted the period, and when the neighbours can afford another.
    int64_t overlong_read_ns, overlong_until_ns;
    int64_t window_start_ns, reads, rests;
};

bool pacing_must_rest(struct pacing *pacing, int64_t now_ns);
void pacing_begin_read(struct pacing *pacing, const struct clock *clock, int64_t now_ns);
void pacing_end_read(struct pacing *pacing, const struct clock *clock, struct allowance allowance);
// After some seconds in which it often rested, the reads that it had in each; or else 0.
double pacing_take_lowered_rate(struct pacing *pacing, int64_t now_ns);
