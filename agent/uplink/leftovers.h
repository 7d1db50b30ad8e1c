// Finds the spools that earlier agents of this node have left, and clears away those that no
// coordinator will ever take.
#pragma once

#include "uplink/spool.h"

// Zero the last to start.
struct leftovers {
    struct spool_settings settings;
    uint64_t node, destination; // as in this agent's origin
    void *context;
    void (*log)(void *context, const char *line);
    struct map passed_over; // instances, and hashes of the paths that have been complained of
};

// Takes one spool that is for this run. With a run of 0, it takes one that was made on this machine
// for this coordinator's address.
MUST_CHECK bool leftovers_take(struct leftovers *leftovers, uint64_t run, struct spool *spool);
// That agent's spool is not taken again.
void leftovers_pass_over(struct leftovers *leftovers, uint64_t instance);
void leftovers_fini(struct leftovers *leftovers);
