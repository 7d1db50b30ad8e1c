// Which container and pod a process is in, from what runtimes and the kubelet leave in sight. No
// daemon is asked, and no file of the container's is opened.
#pragma once

#include "common/base.h"

#include <sys/types.h>

#define CONTAINER_ID_DIGITS 12 // as `docker ps` shows it

// Each is empty if it is not known.
struct container {
    char id[CONTAINER_ID_DIGITS + 1];
    char name[64], pod_uid[40]; // under Kubernetes
    char pod[254], namespace[64];
};

// Sets `id`, unless the process is in our own container.
void container_find_id(struct container *container, pid_t pid);
// Sets the rest. The last two need the node's files, which a pod sees only with the node's PIDs.
void container_find_pod(struct container *container, pid_t pid);

// From the texts of /proc/PID/cgroup and /proc/PID/mountinfo.
void container_parse_cgroups(struct container *container, const char *cgroups);
void container_parse_mounts(struct container *container, const char *mounts);
