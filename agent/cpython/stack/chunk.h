// From 3.11 a thread's frames lie end to end in a chunk. One copy of it is a stack from one moment,
// provided that the copy itself says where the stack ends: returned frames stay in place, and any
// pointer to the top was read at another moment.
#pragma once

#include "cpython/frame.h"

struct chunk {
    remote_address address;
    struct view copy;
    remote_address top_hint; // the top of the stack at about the time of the copy
};

bool chunk_is_root(const struct layout *layout, struct view copy);

// Replaces `frames` with the chunk's frames up to the last live one, root first. False if the copy
// ends too early to tell.
MUST_CHECK bool chunk_scan(struct code_cache *codes, const struct chunk *chunk, raw_frames *frames);
