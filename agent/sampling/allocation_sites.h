// Which of a thread's lines took the memory that it has gained since the last tick.
//
// An allocation is mostly over before a tick sees it, so the line that is running is often
// innocent. A line is guilty if the thread's page faults go on while it is there. Growth that
// nobody saw goes to such a line, if the thread may have passed one; or else to a function, with no
// line.
#pragma once

#include "model/dictionary.h"

// Zeroed knows nothing. Stacks are of one dictionary.
struct allocation_sites {
    uint64_t generation; // of that dictionary; the owner's
    uint32_t recent[16]; // a ring, of the ticks in which the thread ran
    uint32_t ticks, rises;
    uint32_t rising_ticks, rose_at_tick;     // in a row, and the last
    uint32_t series_at_rise, series_at_tick; // a series ends after a whole ring with no rise
    int64_t last_bytes;
    struct allocation_site {
        uint32_t stack;
        uint32_t catches, visits; // the second counts those in a row as one
        uint32_t caught_at_tick, caught_at_rise;
        bool is_quick; // it takes pages as fast as the kernel gives them
    } sites[6];
};

// Call it in each tick in which the thread has run, and then the next if it has grown.
void allocation_sites_note(struct allocation_sites *sites, uint32_t stack);
// `faults_now` are those of the few microseconds after the stack was read.
uint32_t allocation_sites_blame(struct allocation_sites *sites, struct dictionary *dictionary,
                                int64_t bytes, uint64_t faults_now, bool has_huge_pages);
