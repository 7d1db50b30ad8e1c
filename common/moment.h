// A moment of a run, as people say it.
#pragma once

#include "common/buffer.h"

// Zeroed is none.
struct moment {
    enum {
        MOMENT_NONE,
        MOMENT_AFTER_START, // 5m
        MOMENT_BEFORE_END,  // -10m
        MOMENT_OF_A_DAY,    // 02:00, 02:00:30Z
        MOMENT_OF_A_DATE,   // 2026-12-29T02:30+01:00
    } kind;
    int64_t ns;    // the duration, the time since midnight, or since the epoch
    bool has_zone; // of a time of day; else it is local
    int zone_seconds;
};

MUST_CHECK bool moment_parse(const char *text, struct moment *moment);

// As the time since the run's start, which may be outside the run. A time of day is the one nearest
// to the run. Of several within it, that is the first after `after_ns`, or with -1 the last.
int64_t moment_resolve(struct moment moment, int64_t start_real_ns, int64_t length_ns,
                       int64_t after_ns);

// Appends "2026-12-29 02:00:00 to 02:30:00 CET", in the local zone.
void moments_describe(int64_t from_real_ns, int64_t to_real_ns, struct buffer *text);
