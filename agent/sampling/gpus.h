// Records what the GPUs' watch finds, and works out which program each of the driver's pids is.
#pragma once

#include "counters/gpu_watch.h"
#include "discovery/discovery.h"
#include "sampling/recorder.h"

// Zeroed is off.
struct gpus {
    struct gpu_watch *watch;
    struct gpu_poll poll;
    bool are_expected;        // the node had their device files
    int64_t next_search_ns;   // for files or a library that were missing; 0 if it is off
    struct gpu_set answering; // of which the driver has given a reading
    int64_t next_check_ns;    // for a GPU that we cannot see; 0 if it is off, or one was found
    bool are_shared, trusts_pids;
    struct map pids; // from the driver's to ours, or to -1
    int64_t matched_ns;
};

// If `are_shared`, those that no program has a file for are left out.
void gpus_start(struct gpus *gpus, bool are_shared, struct recorder *recorder);
void gpus_stop(struct gpus *gpus);
void gpus_collect(struct gpus *gpus, const struct discovery *discovery, struct recorder *recorder,
                  int64_t now_ns);
