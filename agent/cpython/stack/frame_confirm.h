// Copies a frame on the heap again and again, until it is seen doing what the sample found it
// doing.
#pragma once

#include "cpython/stack/walk.h"

#define MAX_REREADS 160 // such copies, for one stack

MUST_CHECK bool frame_confirm_leaf(struct walk *walk, remote_address address,
                                   struct raw_frame *leaf);
MUST_CHECK bool frame_confirm_caller(struct walk *walk, const struct raw_frame *callee,
                                     struct raw_frame *caller);
