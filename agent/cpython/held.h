// A `for` or `yield from` holds what it iterates over on its frame's value stack. Each of these
// takes a copy of a frame of `code`, from 3.11, and names a generator by the address of its frame.
#pragma once

#include "cpython/walk.h"

// Whether it holds `generator`. If so, that slot is remembered.
bool held_note(const struct layout *layout, struct code *code, struct view frame,
               remote_address generator);
// Asks the target which of its values is a running generator. Each takes one of the `questions`.
void held_learn_slot(struct walk *walk, struct code *code, struct view frame, int *questions);

// What is in the remembered slot, taken for a generator; or 0.
remote_address held_by(const struct layout *layout, const struct code *code, struct view frame);
