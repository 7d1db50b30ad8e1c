// The true leaf may be a generator that the chunk's leaf has resumed. The chunk cannot say.
#pragma once

#include "cpython/attempt.h"

// Puts any such generators on top of the goal's linked frames. False if the snapshot proves neither
// them nor their absence.
MUST_CHECK bool leaf_link(struct attempt *attempt);

// Where generators keep moving, has the next snapshot copy the one that runs now.
void leaf_foresee(const struct attempt *attempt);
