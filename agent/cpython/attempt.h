// One try at joining the goal, which is a chunk's frames, to the frames outside the chunk.
#pragma once

#include "cpython/chunk.h"
#include "cpython/walk.h"

struct attempt {
    struct walk *walk;
    int number;
    bool has_left;              // an earlier one found the thread away from the goal
    struct chunk before, after; // copied around the frames outside
    bool is_root_chunk;

    // What earlier tries found that a copy of the chunk must share with the goal: its first `depth`
    // frames, and if a generator may run above the leaf, that the leaf is the leaf.
    size_t depth;
    bool doubts_leaf;
    int sightings; // in a row, of a generator above a leaf that is not known to resume any

    bool is_late; // the result rests on frames read after the snapshot
    bool has_missed_generator;
};

// Whether the snapshot has caught the thread where the goal did.
bool attempt_starts_at_goal(const struct attempt *attempt);
// Puts the whole stack into the reader's result. False if the snapshot does not prove one.
MUST_CHECK bool attempt_link(struct attempt *attempt);
// Puts there what the goal alone proves, and marks the gaps.
void attempt_give_up(const struct attempt *attempt);
