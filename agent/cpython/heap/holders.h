// Chooses the few places in the tree of owners that explain the memory, and sums what each holds.
// No block counts for two.
#pragma once

#include "heap/roots.h"

// Adds them to the census, the largest first. They live in `arena`.
void holders_list(struct owners *owners, const struct roots *roots, Wire__Census *census,
                  struct arena *arena);
