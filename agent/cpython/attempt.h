// One try at joining the goal, which is a chunk's frames, to the frames outside the chunk.
#pragma once

#include "cpython/chunk.h"
#include "cpython/walk.h"

#define MAX_STAGES 8

struct attempt {
    struct walk *walk;
    const raw_frames *goal; // the reader's
    int number;
    bool has_left;              // an earlier one found the thread away from the goal
    struct chunk before, after; // copied around the frames outside
    bool is_root_chunk;

    // What earlier tries found that a copy of the chunk must share with the goal: its first `depth`
    // frames, and if a generator may run above the leaf, that the leaf is the leaf.
    size_t depth;
    bool doubts_leaf;

    // The first try to learn whether a generator runs above the leaf, and which, speaks for all. A
    // later one would favour the answers that are easy to prove.
    bool has_generator;
    remote_address generator;
    int sightings; // in a row, of the unlikely answer

    // A pipeline that has been read already, leaf first, and how many of the goal's frames lie
    // under it.
    struct raw_frame stages[MAX_STAGES];
    size_t stage_count, under_stages;

    bool is_late; // the result rests on frames read after the snapshot
    bool has_missed_generator;
};

// Whether the snapshot has caught the thread where the goal did. The goal takes on any new
// addresses of the frames outside.
bool attempt_starts_at_goal(struct attempt *attempt);

enum agreement {
    DISAGREES,
    SAME_CALLERS, // the frames under the last gap are the goal's, though the thread has moved on
    AGREES,
};

// With a copy of the chunk that is later than all that has been fetched.
enum agreement attempt_compare_afterwards(struct attempt *attempt);

// Whether what is under the goal's frame `index` is a shim that we know to hide no generator.
bool attempt_is_over_plain_shim(const struct attempt *attempt, size_t index);

// Each running generator adds an item to a list of exception states. 0 at the list's end.
remote_address attempt_frame_of_item(const struct attempt *attempt, remote_address item);
// The innermost generator's frame by a copy of the thread state, or 0. That copy is from another
// moment than the chunk's, so this is also 0 unless its own top of the stack is just above `leaf`.
remote_address attempt_generator_above(const struct attempt *attempt, struct view thread,
                                       const struct raw_frame *leaf);

// A frame outside the chunk, and the `before` bytes that precede it.
MUST_CHECK bool attempt_fetch(struct attempt *attempt, remote_address address, size_t before,
                              struct raw_frame *frame);

// These append to the reader's result.

// The frames outside the chunk from `*address`, until that is 0 or back in the chunk.
MUST_CHECK bool attempt_follow(struct attempt *attempt, remote_address *address,
                               const struct raw_frame *callee);
// The goal's frames from its leaf down, with what lies between and under them.
MUST_CHECK bool attempt_link_goal(struct attempt *attempt);

// Replaces the result with what the goal alone proves, and marks the gaps.
void attempt_give_up(const struct attempt *attempt);
