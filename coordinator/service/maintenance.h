// The recording's chores during a run: sealing closed segments on another thread, or else, in a
// flight recorder, dropping old ones.
#pragma once

#include "store/seal.h"

#include <uv.h>

// Set the first two, and zero the rest.
struct maintenance {
    uv_loop_t *loop;
    struct recording *recording;

    bool is_halted;
    uv_work_t work;
    struct seal *seal; // the one being computed, or null
    int64_t next_forgetting_ns;
};

// Call it a few times a second.
void maintenance_run(struct maintenance *maintenance, int64_t keep_ns, int64_t now_ns);
// Starts nothing more, and says whether it has let go of the recording.
bool maintenance_halt(struct maintenance *maintenance);
