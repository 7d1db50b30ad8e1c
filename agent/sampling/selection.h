// Which of the node's programs to sample.
#pragma once

#include "sampling/program.h"

// Sets each one's `is_chosen`. `include` has a bit for each infrastructure role to sample. With a
// limit other than 0 the busiest win, but an incumbent yields only to one clearly busier. Reorders
// `programs`.
void selection_update(struct program **programs, size_t count, uint32_t include, size_t limit);
