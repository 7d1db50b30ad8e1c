// Which processes an agent may look at.
#pragma once

#include "common/map.h"
#include "model/ray_jobs.h"
#include "os/procfs.h"

#define ANY_USER (-1)

struct scope {
    pid_list roots; // with their descendants; empty for every process
    int64_t user;
    bool ends_at_raylet;          // one that is no root is another node, though it runs here
    struct ray_jobs ray_jobs;     // whose processes alone are listed, of those under a raylet
    const struct rulebook *rules; // by which to know them; null for our own alone
};

// The living processes that descend from the roots. Zeroed has none.
struct family {
    uint64_t first_ticks; // when the oldest root started
    struct map starts;    // by pid: its start + 1
    // What only their descendants can have, each with a count of the members that do.
    struct map images, groups, sessions;
};

void family_fini(struct family *family);

struct membership {
    pid_t pid, group, session; // the last two are 0 unless they are the family's own
    uint64_t image;            // the same
};

struct membership family_join(struct family *family, pid_t pid, const struct process_stat *stat,
                              bool is_root);
// After an exec, or a change of group.
void family_update(struct family *family, struct membership *membership,
                   const struct process_stat *stat);
void family_leave(struct family *family, struct membership membership);

// Whether a process descends from a member, also if its parent has ended.
bool family_has(const struct family *family, const struct scope *scope,
                const struct process_stat *stat);
