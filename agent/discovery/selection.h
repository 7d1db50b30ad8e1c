// Which of the node's programs to sample.
#pragma once

#include "discovery/program.h"
#include "wire/link.pb-c.h"

// Claims those that the plan wants, and sets each one's `is_chosen`. With a limit on targets the
// busiest win, but an incumbent yields only to one clearly busier. Reorders `programs`. True if
// another agent has taken or left one.
bool selection_update(struct program **programs, size_t count, const Wire__Plan *plan);
