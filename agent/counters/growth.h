// Which thread changed a process's memory. The kernel counts resident pages for the process and
// page faults for each thread, but a fault brings in a small page or a huge one, and freeing leaves
// no trace.
#pragma once

#include "common/base.h"

// A thread, over the time in which the memory changed.
struct suspect {
    uint64_t faults;
    bool has_run, is_native;
    int64_t held_bytes;      // what it is known to have, and so could free
    int64_t attribute_bytes; // the result
};

// Returns the growth that the faults cannot explain.
int64_t growth_share(int64_t bytes, struct suspect *suspects, size_t count);
