// What stack.c shares with the two ways to walk a stack.
#pragma once

#include "cpython/stack.h"

struct walk {
    struct stack_reader *reader;
    struct snapshot *snapshot;
    struct code_cache *codes;
    const struct layout *layout;
    const struct thread_state *state;
    struct stack_habits *habits;
    struct view thread; // the latest copy of the thread state
    size_t thread_region, regions_copied, probes;
    bool is_recursive; // the part of the stack that is not calm has such a function
    bool is_looping;   // a frame that had returned was seen running again
};

// Adds the thread state to the snapshot.
void walk_add_thread(struct walk *walk);
// False if the thread state is no longer the listed one.
MUST_CHECK bool walk_take_snapshot(struct walk *walk);

// A frame from the snapshot, as snapshot_fetch() finds it.
MUST_CHECK bool walk_fetch_frame(struct walk *walk, remote_address address, size_t before,
                                 bool *was_foreseen, struct raw_frame *frame);

void walk_add_gap(struct walk *walk);

MUST_CHECK bool walk_chunked_stack(struct walk *walk); // from 3.11
MUST_CHECK bool walk_heap_stack(struct walk *walk);
