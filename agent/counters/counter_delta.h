// Turns the kernel's ever-growing counts into readings.
#pragma once

#include "model/gauge.h"

#define UNCOUNTED (-1)

// Zeroed has not been read.
struct counter_delta {
    int64_t count, read_ns;
};

// Fills in the reading's times and value, which is the growth per second over `divisor`. False the
// first time, and if the count is UNCOUNTED or has started again.
MUST_CHECK bool counter_delta_read(struct counter_delta *counter_delta, int64_t count,
                                   int64_t now_ns, double divisor, struct reading *reading);
