#pragma once

#include "discovery/discovery.h"
#include "model/checkup.h"

// Whether the agent that was started with `argv` can read the jobs that run now, and later ones.
void permission_check(struct checkup *checkup, const struct discovery *discovery,
                      char *const *argv);
