// Ray's own account of its tasks, joined to our processes by worker id and moved to the run's time.
#pragma once

#include "query/query.h"

// The filter must have a range. A task's phases follow it, and its submission precedes it.
void ray_events_play(struct profile *profile, struct filter filter,
                     void (*take)(void *context, const struct event *event), void *context);
