// A `for` holds what it iterates over on its frame's value stack, so one copy of the chunk says
// where the generator is. Free-threaded builds need that most: they put each one somewhere new.
#pragma once

#include "cpython/attempt.h"

// Whether `frame`, which is the goal's, iterates over the generator whose frame is at `generator`.
bool held_is_by(const struct attempt *attempt, const struct raw_frame *frame,
                remote_address generator);
// Where that frame would be, if `frame` holds a generator where it last did; or 0.
remote_address held_guess(const struct attempt *attempt, const struct raw_frame *frame);

// If the goal has such a generator, reads it or a successor into the attempt's `held`.
MUST_CHECK bool held_catch(struct attempt *attempt);
