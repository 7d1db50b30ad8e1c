// Decides when to read Ray's tasks, and stores them. Listing a task costs the head node about as
// much as running an empty one, and each reading lists all again. So by default readings take a
// hundredth of the time, and a busy cluster is read seldom, or only at the stop.
#pragma once

#include "store/recording.h"

#include <uv.h>

struct ray_settings {
    const char *dashboard; // null to learn it from the head's raylet; "none" for no readings
    int64_t interval_ns;   // 0 to go by their cost
};

MUST_CHECK bool ray_settings_check(const struct ray_settings *settings, struct error *error);

struct ray_watch;

// The settings must have been checked. The recording must outlive the watch.
struct ray_watch *ray_watch_create(uv_loop_t *loop, const struct ray_settings *settings,
                                   struct recording *recording, const struct run *run);
// Not while it is busy.
void ray_watch_destroy(struct ray_watch *watch);

void ray_watch_hear_node(struct ray_watch *watch, const Wire__Node *node);
// May start a reading, on another thread.
void ray_watch_hear_tally(struct ray_watch *watch, const Wire__Tally *tally);
bool ray_watch_is_busy(const struct ray_watch *watch);
// Ends this reading and any later one.
void ray_watch_cancel(struct ray_watch *watch);

// The last reading, which blocks. Any thread may call it that has the recording to itself.
void ray_watch_finish(struct ray_watch *watch);
