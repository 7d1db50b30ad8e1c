// Which of the node's programs to sample.
#pragma once

#include "discovery/program.h"
#include "wire/link.pb-c.h"

// Locks those that the plan wants, and sets each one's `is_chosen`. With a limit on targets the
// busiest are chosen, and one is replaced only by a clearly busier one. Reorders `programs`. True
// if another agent has taken or left one.
bool selection_update(struct program **programs, size_t count, const Wire__Plan *plan);
