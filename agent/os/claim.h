// Keeps two agents of one run from sampling the same process, even from different containers.
//
// All who can read a process can open its PID namespace, and that is the same file for all of them.
// A claim is a lock on one byte of that file. The process cannot tell, and the kernel lifts the
// lock when its holder dies.
#pragma once

#include "common/base.h"

#include <sys/types.h>

// Zeroed is unclaimed.
struct claim {
    enum {
        CLAIM_NONE,
        CLAIM_HELD,
        CLAIM_DENIED // another agent holds it
    } state;
    int fd;
    off_t offset;
};

// Call it again to retry. Where locks cannot be had, every claim is held.
void claim_take(struct claim *claim, pid_t pid, uint64_t run);
void claim_release(struct claim *claim);
