// One read of one stack, in either layout.
#pragma once

#include "cpython/stack/reader.h"

struct walk {
    struct stack_reader *reader;
    struct snapshot *snapshot; // the reader's
    struct code_cache *codes;
    const struct layout *layout;
    const struct thread_state *state;
    struct stack_cache *cache;
    bool may_run;       // or else it stands still
    bool is_looping;    // a call had to be waited for, since it was over too soon
    struct view thread; // the latest copy of the thread state

    // Of a stack in a chunk.
    remote_address chunk;
    struct view chunk_copy; // the sample
    struct view c_stack;    // the cache's part of it, copied with the sample
    size_t sample_look;

    // Of a stack on the heap.
    size_t regions_copied, rereads;
    bool is_recursive; // the part of the stack that is not calm has such a function
};

// Adds the thread state to the snapshot, and returns its region.
size_t walk_add_thread(struct walk *walk);
// Takes the snapshot, and from it `walk->thread`. False if that is no longer the listed one.
MUST_CHECK bool walk_take_snapshot(struct walk *walk, size_t thread_region);

// A frame from the snapshot, as snapshot_fetch() finds it.
MUST_CHECK bool walk_fetch_frame(struct walk *walk, remote_address address, size_t before,
                                 struct raw_frame *frame);

// Whether its generators have lately kept to the same few addresses, as in a loop.
bool walk_is_predictable(const struct walk *walk);
bool walk_is_in_chunk(const struct walk *walk, remote_address address);
void walk_add_gap(struct walk *walk);
