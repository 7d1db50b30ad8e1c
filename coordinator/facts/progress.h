// Hears how many raw samples a reading has passed or left out, and may end it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Zeroed never ends one.
struct progress {
    void *context;
    bool (*should_end)(void *context, int64_t samples);
    // Not only scans. Sums are cached, so a profile is of no further use once one has been ended.
    bool ends_sums;
};

static inline bool progress_report(struct progress progress, int64_t samples)
{
    return progress.should_end && progress.should_end(progress.context, samples);
}
