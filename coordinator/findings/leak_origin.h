// Where the memory of a leak is made.
#pragma once

#include "findings/rules.h"

struct leak_origin {
    struct line_sums retained; // bytes; finish it
    double start_up_bytes;     // that importing and compiling kept
    // Each has an amount of 0 if it cannot be told. With both, the second calls the first.
    struct top_line made, added; // to the holder
};

// The holder's path may be null.
void leak_origin_find(struct analysis *analysis, uint32_t process, struct time_range when,
                      double bytes, const char *holder, struct leak_origin *origin);
