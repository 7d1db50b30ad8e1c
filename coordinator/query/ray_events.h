// Ray's own account of its tasks, joined to our processes by worker id and moved to the run's time.
#pragma once

#include "query/profile.h"

// After a scan of the segments. A task's phases follow it, and its submission precedes it.
void ray_events_play(struct profile *profile,
                     void (*take)(void *context, const struct event *event), void *context);
