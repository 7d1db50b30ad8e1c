// The generators that a loop in the chunk runs, each of which may run the next. They hold each
// other also while suspended. So they can be read one by one, however quickly they take turns, and
// wherever a free-threaded build has put the newest.
#pragma once

#include "cpython/attempt.h"

// Reads the goal's innermost pipeline, or a successor in its place, into the attempt's `stages`. It
// assumes that some stage runs while the loop waits for the first.
MUST_CHECK bool pipeline_read(struct attempt *attempt);

// Whether that pipeline has been seen to have several stages.
bool pipeline_is_long(const raw_frames *goal);
