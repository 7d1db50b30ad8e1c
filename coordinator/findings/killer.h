// The kernel does not say who sent a signal. A process that got one while it was over a limit that
// its framework or scheduler enforces is taken to have been killed for that.
#pragma once

#include "findings/rules.h"
#include "model/memory_limit.h"
#include "query/deaths.h"

struct killing {
    struct memory_limit limit; // whose size is known, also for a node
    double used_kib;           // against that limit
};

bool killer_is_possible(const struct death *death); // and worth a query
MUST_CHECK bool killer_find(struct profile *profile, const struct death *death,
                            struct killing *killing);
