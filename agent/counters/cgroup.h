// The memory cgroup of a process, in either version of cgroups.
#pragma once

#include "common/base.h"

#include <sys/types.h>

struct cgroup {
    char *folder; // null if it is not in sight
    size_t root_length;
    bool is_v1;
};

void cgroup_init(struct cgroup *cgroup, pid_t pid);
// From the text of /proc/PID/cgroup, and of our own mountinfo.
void cgroup_init_from(struct cgroup *cgroup, const char *membership, const char *mounts);
void cgroup_fini(struct cgroup *cgroup);

// The lowest of its own and its ancestors'; 0 for none.
int64_t cgroup_limit_bytes(const struct cgroup *cgroup);
// How many of its processes the kernel has killed for want of memory; -1 if it does not say.
int64_t cgroup_oom_kills(const struct cgroup *cgroup);
// The same for the whole machine.
int64_t machine_oom_kills(void);
