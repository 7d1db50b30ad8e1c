// Makes a run of its own from a selection.
#pragma once

#include "query/profile.h"

// The selected time in which anything was sampled, which the new run spans. Zeroed if there is
// none.
struct time_range cut_find_time(struct profile *profile);
// Into a new recording, for the caller to finish. Only the selection's names and stacks reach it.
MUST_CHECK bool cut_write(struct profile *profile, struct time_range time,
                          struct recording *recording, struct error *error);
