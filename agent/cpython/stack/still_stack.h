// The stack of a thread that does not run meanwhile. Its own pointers can be trusted, so each frame
// simply leads to its caller. Copying and decoding are apart, so that the thread need stand still
// only for the first.
#pragma once

#include "cpython/snapshot.h"
#include "cpython/threads.h"

struct still_stack {
    struct view thread;
    ARRAY(struct still_frame {
        remote_address address;
        struct view bytes;
    }) frames; // leaf first
    bool is_whole;
};

// The copy lies in the snapshot, which the caller has begun. `likely` is where the last one's
// frames were. False if the thread state is gone, or has moved in its list.
MUST_CHECK bool still_stack_copy(struct still_stack *stack, struct snapshot *snapshot,
                                 const struct layout *layout, const struct thread_state *state,
                                 extents *likely, size_t max_frames);
