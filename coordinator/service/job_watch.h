// Keeps a continuous store's list of jobs, and reviews each now and then, and once it has ended.
#pragma once

#include "facts/time_range.h"
#include "store/recording.h"

#include <uv.h>

// Set the first three, and zero the rest.
struct job_watch {
    uv_loop_t *loop;
    struct recording *recording;
    int64_t started_ns;

    bool is_busy;
    _Atomic bool is_halted;
    int64_t next_listing_ns, next_review_ns;
    uv_work_t work;
    struct {
        struct arena arena;
        struct job_row job;
        int64_t now_ns, cost_ns;
        char *json; // null if it failed
        struct time_range seen;
        ARRAY(int64_t) pins;
    } review; // a worker's while busy
};

// Call it a few times a second.
void job_watch_run(struct job_watch *watch, int64_t now_ns);
// Gives up any review, and says whether it has let go of the recording.
bool job_watch_halt(struct job_watch *watch);
