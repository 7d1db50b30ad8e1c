// Chains of frames on the heap, leaf first. `end` is the address that the last one's caller should
// have: 0 for the root's.
#pragma once

#include "cpython/stack/walk.h"

remote_address chain_leaf(const struct walk *walk); // by the latest copy of the thread state

// A frame that was copied while it yielded or returned can seem to run with no caller.
bool chain_is_false_root(struct walk *walk, const struct raw_frame *frame);

// From the walk's snapshot if it is there, or else as it is now.
MUST_CHECK bool chain_fetch(struct walk *walk, remote_address address, struct raw_frame *frame);

// Reads the chain from `address` into `frames`. False if it does not reach `end`.
MUST_CHECK bool chain_follow(struct walk *walk, remote_address address, remote_address end,
                             raw_frames *frames);

// Whether each frame runs, and is calling the one before.
bool chain_is_sound(const raw_frames *chain, remote_address end);

void chain_append_from(raw_frames *frames, const raw_frames *chain, size_t first);

// Marks the functions that are twice in the chain.
void chain_note_recursion(const raw_frames *chain);
bool chain_has_recursion(const raw_frames *chain, size_t count); // among its first frames

// A frame object that serves several functions may have passed to another before it was copied.
// This waits for it to be the leaf again, and leaves a prompt copy in the snapshot.
bool chain_finds_other_leaf(struct walk *walk, const struct raw_frame *leaf);

// Of the frames from `start` to before `end`, the first from which on all have stood still since
// they were read.
size_t chain_find_steady(struct walk *walk, const raw_frames *chain, size_t start, size_t end,
                         bool *has_leaf_moved);

// A recursion's frame objects change places from call to call, so links that are proven one by one
// need not belong together. This reads all of the sample before `calm` again, until two reads in a
// row agree, and makes that the reader's result.
MUST_CHECK bool chain_confirm_at_once(struct walk *walk, const raw_frames *sample, size_t calm);
