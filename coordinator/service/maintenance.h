// The recording's chores during a run: making windows, on another thread, and dropping old ones.
#pragma once

#include "store/compactor.h"

#include <uv.h>

// Set the first four, and zero the rest.
struct maintenance {
    uv_loop_t *loop;
    struct recording *recording;
    struct compactor *compactor;
    struct retention retention; // of a continuous store, but for its `keep_ns`; else zeroed

    bool is_halted, is_busy;
    uv_work_t work;
    int64_t keep_ns, now_ns, next_drop_ns;
};

// Call it a few times a second.
void maintenance_run(struct maintenance *maintenance, int64_t keep_ns, int64_t now_ns);
// Starts nothing more, and says whether it has let go of the recording.
bool maintenance_halt(struct maintenance *maintenance);
