// One look at every thread, with targets and a recorder of its own, so that it needs no plan and
// disturbs none.
#pragma once

#include "common/arena.h"
#include "discovery/discovery.h"
#include "wire/link.pb-c.h"

// `include` has a bit for each role of infrastructure that is wanted. It lives in `arena`.
Wire__Dump *dump_create(struct discovery *discovery, unsigned include,
                        const struct labels *user_labels, struct arena *arena);
