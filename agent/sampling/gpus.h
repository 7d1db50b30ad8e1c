// Records what the GPUs' watch finds, and works out which program each of the driver's pids is.
#pragma once

#include "counters/gpu_watch.h"
#include "discovery/discovery.h"
#include "sampling/recorder.h"

// Zeroed is off.
struct gpus {
    struct gpu_watch *watch;
    struct gpu_poll poll;
    bool are_expected;      // the node had their device files
    int64_t next_search_ns; // for files or a library that were missing; 0 if it is off
    bool trusts_pids;
    struct map pids; // from the driver's to ours, or to -1
    int64_t matched_ns;
};

void gpus_start(struct gpus *gpus, struct recorder *recorder);
void gpus_stop(struct gpus *gpus);
void gpus_collect(struct gpus *gpus, const struct discovery *discovery, struct recorder *recorder,
                  int64_t now_ns);
