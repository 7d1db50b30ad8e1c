// Opens files as another process could: within its root, and with no more rights than its user's.
// The process chooses the names, so it must not gain by ours.
#pragma once

#include "common/base.h"

#include <sys/types.h>

#define MAX_GROUPS 256

struct identity {
    uid_t user;
    gid_t group, groups[MAX_GROUPS];
    int group_count;
};

// Only the calling thread changes.
struct as_target {
    int root_fd;
    struct identity own;
    bool has_switched;
    uint32_t own_capabilities;
};

// Sets errno on failure: EPERM if we may not take its user's identity. Leave either way.
MUST_CHECK bool as_target_enter(struct as_target *as_target, pid_t pid);
void as_target_leave(struct as_target *as_target);

// A regular file whose real name, past any links, ends with `suffix`; else -1.
int open_as_target(const struct as_target *as_target, const char *path, const char *suffix);
