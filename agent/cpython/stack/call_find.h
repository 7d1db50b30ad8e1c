// Says where a frame's caller probably is. call_confirm.h decides whether to believe it.
#pragma once

#include "cpython/stack/link.h"

// Sets `*is_named` if the callee itself says so, and not only the frames around it.
remote_address call_find_caller(struct link *link, const struct raw_frame *callee, bool *is_named);

// The first of the thread's generators from this one on, unless it is under the link; or 0.
remote_address call_find_generator(struct link *link, remote_address first);

// To go on from, after a gap: a generator that is sure to have been running; or null.
const struct raw_frame *call_find_ancestor(struct link *link);
