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

int64_t growth_huge_page_bytes(void); // 2 MiB, or with larger pages 32 or 512 MiB
bool growth_is_of_huge_pages(int64_t bytes, uint64_t faults); // which is not 0
