// A process's cgroup for one controller, in either version of cgroups.
#pragma once

#include "common/base.h"

#include <sys/types.h>

struct cgroup {
    char *folder; // null if it is not in sight
    size_t root_length;
    bool is_v1;
};

// A process's mountinfo, and the short path that leads to its root.
struct mount_view {
    const char *root, *mounts;
};

void cgroup_init(struct cgroup *cgroup, pid_t pid, const char *controller);
// `membership` is the text of /proc/PID/cgroup.
void cgroup_init_from(struct cgroup *cgroup, pid_t pid, const char *controller,
                      const char *membership, struct mount_view view);
struct cgroup cgroup_copy(const struct cgroup *cgroup);
void cgroup_fini(struct cgroup *cgroup);

struct cpu_quota {
    int64_t millicores; // 0 for none
    size_t level;       // how much of the folder's name is of the cgroup that sets it
};

// Counts of the scheduler's periods; -1 if it does not say.
struct throttling {
    int64_t periods, throttled;
};

// The tightest of its own and its ancestors'.
struct cpu_quota cgroup_find_cpu_quota(const struct cgroup *cgroup);
struct throttling cgroup_read_throttling(const struct cgroup *cgroup, struct cpu_quota quota);

// The lowest of its own and its ancestors'; 0 for none.
int64_t cgroup_limit_bytes(const struct cgroup *cgroup);
// How much more its processes can take, by those limits and the machine's memory.
int64_t cgroup_room_bytes(const struct cgroup *cgroup);
// How many of its processes the kernel has killed for want of memory; -1 if it does not say.
int64_t cgroup_oom_kills(const struct cgroup *cgroup);
// The same for the whole machine.
int64_t machine_oom_kills(void);

struct machine_memory {
    int64_t total_kib, available_kib; // negative if unknown
};
struct machine_memory machine_read_memory(void);
