// A target's memory: polls it, and attributes each change to the threads that caused it.
#pragma once

#include "counters/cgroup.h"
#include "counters/growth.h"
#include "counters/growth_watch.h"
#include "counters/resident.h"
#include "sampling/thread.h"

struct memory_attribution {
    int statm_fd;
    struct cgroup cgroup;
    struct rss rss;                             // as last recorded
    int64_t cgroup_limit_kib, stated_limit_kib; // 0 for none; the second is the owner's
    struct growth_watch watch;
    int64_t mapped_bytes; // as last polled
    int64_t polled_ns, next_cgroup_ns;
    int64_t oom_kills[2];   // its cgroup's count at the last two looks, the older first
    int64_t leftover_bytes; // what tasks that have ended did not free
    ARRAY(struct suspect) suspects;
};

// `parents` is of the process that it has just been forked from, or null.
void memory_attribution_init(struct memory_attribution *rss, pid_t pid,
                             const struct memory_attribution *parents);
void memory_attribution_fini(struct memory_attribution *rss);

// Call it after the threads' samples. `watched` holds every thread known to have run lately.
void memory_attribution_poll(struct memory_attribution *rss, struct thread_context *context,
                             const thread_list *watched, const thread_list *all);
