// Tells when a step ends, which is later than its optimizer does: the rest of the loop's body, with
// its logging and checkpoints, is part of it too.
//
// A thread is in that tail while its own frames are past where they call backward.
#pragma once

#include "cpython/frame.h"
#include "model/phase.h"

#define MAX_LOOP_DEPTH 16

// The job's own frames, from the root.
struct loop_position {
    size_t depth;
    struct {
        uint64_t code;
        int32_t unit;
    } frames[MAX_LOOP_DEPTH];
};

// Zeroed knows nothing.
struct loop_tail {
    struct loop_position anchor;
    struct loop_position last_known; // the farthest from which the loop has come round again
    struct loop_position reached;    // in this tail
    int64_t left_known_ns;           // when this tail went past that; or 0
};

// 0 while the thread is in the tail. Otherwise the time at which it left, which is the present
// unless the loop itself has ended.
int64_t loop_tail_look(struct loop_tail *tail, const raw_frames *frames, enum phase phase,
                       int64_t now_ns);
