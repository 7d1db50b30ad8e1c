// One thread state's stack, read while the thread runs. docs/sampling.md explains how that can be
// true.
#pragma once

#include "cpython/frame.h"
#include "cpython/snapshot.h"
#include "cpython/threads.h"

#define MAX_FRAMES_WALKED 65536

// What one read leaves for the next of the same thread state. Zeroed knows nothing.
struct stack_habits {
    remote_address chunk;
    size_t chunk_used;
    remote_address generators[3]; // the frames lately found above the chunk's leaf
    extents elsewhere;            // frames outside the chunk
    struct shim {
        remote_address address, previous;
    } shims[16]; // by a hash of their address
    unsigned reads, reads_without_need;

    // Of a stack on the heap: its frames from the root, and how many of them have lately stood
    // still.
    ARRAY(struct place {
        remote_address address;
        uint64_t instruction;
    }) places;
    size_t calm_depth, next_calm_depth;
};

// Scratch space, which all targets can share.
struct stack_reader {
    struct snapshot snapshot, aside;
    raw_frames goal, seen, spare;
    extents likely;

    // The result, until the next read or code_cache_advance().
    raw_frames frames; // leaf first; one with no code stands for frames that could not be read
    bool is_torn;      // there is such a frame, or an unknown line
    bool is_attached;  // free-threaded: it was running Python
    remote_address asyncio_task;
};

void stack_reader_init(struct stack_reader *reader);
void stack_reader_fini(struct stack_reader *reader);
void stack_habits_fini(struct stack_habits *habits);

// False if the thread state is gone, or has moved in its list.
MUST_CHECK bool stack_read(struct stack_reader *reader, struct code_cache *codes,
                           const struct thread_state *state, struct stack_habits *habits);
