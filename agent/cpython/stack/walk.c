#include "cpython/stack/walk.h"

#define MIN_SURPRISES 4 // a loop's own addresses are new once

size_t walk_add_thread(struct walk *walk)
{
    return snapshot_add(walk->snapshot, walk->state->address, thread_state_size(walk->layout));
}

bool walk_take_snapshot(struct walk *walk, size_t thread_region)
{
    snapshot_take(walk->snapshot);
    walk->thread = snapshot_view(walk->snapshot, thread_region);
    if (!walk->thread.size) // Something before it was unmapped.
        walk->thread =
            snapshot_read_now(walk->snapshot, walk->state->address, walk->layout->thread_size);
    return thread_state_matches(walk->layout, walk->state, walk->thread);
}

bool walk_fetch_frame(struct walk *walk, remote_address address, size_t before,
                      struct raw_frame *frame)
{
    struct view bytes = snapshot_fetch(walk->snapshot, address, walk->layout->frame_size, before);
    return frame_decode(walk->codes, address, bytes, frame);
}

bool walk_is_predictable(const struct walk *walk)
{
    return walk->cache->surprises < MIN_SURPRISES;
}

bool walk_is_in_chunk(const struct walk *walk, remote_address address)
{
    return address - walk->chunk < view_word(walk->chunk_copy, walk->layout->chunk_size);
}

void walk_add_gap(struct walk *walk)
{
    array_push(&walk->reader->frames, (struct raw_frame){0});
}
