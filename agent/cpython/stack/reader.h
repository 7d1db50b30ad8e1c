// What the stack reader keeps: for each thread state, and as scratch space.
#pragma once

#include "cpython/frame.h"
#include "cpython/stack/still_stack.h"

#define MAX_FRAMES_WALKED 65536
#define MAX_SIGHTINGS 1024
#define MAX_RECENT_FRAMES 12

// What one read leaves for the next of the same thread state. Zeroed knows nothing.
struct stack_cache {
    extents likely; // the frames that had to be fetched one by one
    unsigned reads;

    // Of a stack in a chunk.
    remote_address chunk;
    size_t chunk_used;
    remote_address recent[MAX_RECENT_FRAMES]; // outside the chunk, the latest first
    size_t last_read_count;                   // how many of them the last read had
    unsigned surprises;           // how many reads have lately had generators at new addresses
    size_t lead_looks;            // to take before the sample
    remote_address root_slots[4]; // see await_chain.h
    struct extent c_stack;        // around them
    unsigned last_remembering_read, last_surprise_read, last_late_read, last_fetch_read;

    // Of a stack on the heap: its frames from the root, and how many have lately stood still.
    ARRAY(struct position {
        remote_address address;
        uint64_t instruction;
    }) positions;
    size_t calm_depth, next_calm_depth;
};

// Copies from nearly one moment: any of the chunk, the thread state, some frames, and the chunk
// again.
struct look {
    remote_address generator, top; // by the thread state: the innermost one, and the chunk's top
    remote_address window;         // where the chunk's copies start
    struct view chunk[2];
    size_t shared; // see look_is_within()
    bool is_compared;
};

// A copy of what may be a frame outside the chunk.
struct sighting {
    remote_address address;
    struct view bytes;
    size_t look;
    bool is_running, has_ended; // if it is a generator
    remote_address outer;       // the next running generator under it, or 0
    bool is_decoded, is_frame;
    struct raw_frame frame;
};

// All targets can share one.
struct stack_reader {
    struct snapshot snapshot;
    raw_frames sample, scratch;
    extents wanted; // scratch: what the next copy is to include
    ARRAY(struct look) looks;
    ARRAY(struct sighting) sightings; // in the order in which they were copied
    struct sighting nothing_seen;
    struct still_stack still;

    // The result, until the next read or code_cache_advance().
    raw_frames frames; // leaf first; one with no code stands for frames that could not be read
    bool is_torn;      // there is such a frame, or an unknown line
    bool is_in_doubt;  // so stack_read_still() may find more
    bool has_raced;    // it changed as fast as it was read, which can skew its shares
    bool is_attached;  // free-threaded: it was running Python
    remote_address asyncio_task;
};
