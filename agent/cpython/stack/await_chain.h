// The chain of a task that has been suspended since the sample.
//
// Its coroutines no longer name their callers, but each still holds the one that it awaits, so the
// chain can be read from its root. The C code that resumed the root kept its address on the C
// stack, in the same few places every time. We learn those places, and copy them with each sample.
#pragma once

#include "cpython/stack/walk.h"

// `root` is a sighting of a chain's outermost generator, running.
void await_chain_note_root(struct walk *walk, const struct sighting *root);

// The root that the sample had, if only one of those places holds a generator; or null.
const struct raw_frame *await_chain_root(struct walk *walk);

// Adds sightings of the chains whose roots the sample had in those places.
void await_chain_copy(struct walk *walk);
