// Looks for hangs while a run goes on, whenever an agent says that a thread has stalled.
//
// If ranks wait and some nodes stand by, those are sampled for a moment before anything is said:
// the rank that the others wait for may be there, and may be at work.
#pragma once

#include "cluster/cluster.h"

#include <cjson/cJSON.h>
#include <uv.h>

// Set the first three, and zero the rest. It must not move.
struct hang_watch {
    uv_loop_t *loop;
    const char *folder;
    struct cluster *cluster;

    cJSON *hangs; // the findings that hold now; or null

    bool is_busy, is_owed;
    bool has_asked_standby; // for this look
    int64_t next_ns, recheck_ns;
    uv_work_t work;
    struct {
        int64_t now_ns, cost_ns;
        cJSON *hangs;
    } look; // a worker's while busy
};

void hang_watch_hear_tally(struct hang_watch *watch, const Wire__Tally *tally);
void hang_watch_run(struct hang_watch *watch, int64_t now_ns);
void hang_watch_fini(struct hang_watch *watch); // once it is not busy
