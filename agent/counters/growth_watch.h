// Says when a process's memory deserves a census. It goes by the floor, which is the least that the
// process had in a short window, so that what is taken and freed again does not count.
#pragma once

#include "model/sample.h"

// Zeroed has seen nothing.
struct growth_watch {
    struct rss rss;
    int64_t window_end_ns, least_kib; // of the window that is open
    int64_t floor_kib, highest_floor_kib;
    int64_t base_kib; // the floor once its libraries were loaded
    int rises;        // windows with a new highest floor, since the last census
    bool has_settled; // the last had none

    int64_t counted_ns, counted_floor_kib, counted_kib; // at the last census
};

void growth_watch_note(struct growth_watch *watch, int64_t now_ns, struct rss rss,
                       bool is_importing);
// 0 unless a census is due; and else, the higher the sooner.
double growth_watch_urgency(const struct growth_watch *watch, int64_t now_ns);
bool growth_watch_is_near_limit(const struct growth_watch *watch);
void growth_watch_count(struct growth_watch *watch, int64_t now_ns);
