// Uploads a service's store in parts. Each is an ordinary recording of a few leaf windows, so every
// sample is in just one, however late it came.
#pragma once

#include "facts/run.h"
#include "push/upload.h"

#include <uv.h>

// Sends a stopped store's remaining parts, or an ordinary run whole. It blocks.
MUST_CHECK bool upload_stopped(struct upload *upload, const struct run *run, struct error *error);

// Sends them while the service runs. Set the first two, and zero the rest. It must not move.
struct part_watch {
    uv_loop_t *loop;
    struct upload upload; // with no URL, it does nothing

    _Atomic int64_t oldest_end_ns; // of the windows that wait; or 0
    bool is_busy, is_failing;
    int64_t now_ns, next_ns;
    struct upload_progress progress;
    uv_work_t work;
};

void part_watch_run(struct part_watch *watch, int64_t now_ns);
// Ends what is under way, and begins no more. True once no thread has work of its.
bool part_watch_halt(struct part_watch *watch);
