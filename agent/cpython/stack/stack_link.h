// Finds the frames that lie outside the chunk, and between two of its frames or above its last.
#pragma once

#include "cpython/stack/walk.h"

// The reader's result holds the stack under the sample's frame `depth`, root first. This appends
// what lies between the two; or with `depth` at the sample's end, what runs above the leaf.
void stack_link(struct walk *walk, size_t depth);
