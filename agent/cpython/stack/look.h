// Where a look found the thread, compared with the sample.
#pragma once

#include "cpython/stack/walk.h"

// Whether both of its copies of the chunk have the sample's first `depth` frames. Then what it
// copied between them was running above those frames, or not at all.
bool look_is_within(struct walk *walk, size_t look, size_t depth);
// It has such copies, and they do not.
bool look_is_outside(struct walk *walk, size_t look, size_t depth);

// How many looks have copied the chunk, if all found the leaf at its instruction; or else SIZE_MAX.
size_t look_count_at_leaf(const struct walk *walk);
