// Keeps two agents of one run from sampling the same process, even from different containers.
//
// All who can read a process can open its PID namespace, and that is the same file for all of them.
// The lock is on one byte of that file. The process cannot tell, and the kernel lifts the
// lock when its holder dies.
#pragma once

#include "common/base.h"

#include <fcntl.h>
#include <sys/types.h>

#ifndef F_OFD_GETLK // in a portable build's headers
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

// Zeroed is unclaimed.
struct target_lock {
    enum {
        TARGET_LOCK_NONE,
        TARGET_LOCK_HELD,
        TARGET_LOCK_DENIED // another agent holds it
    } state;
    int fd;
    off_t offset;
};

// Call it again to retry. Where locks cannot be had, every target counts as locked.
void target_lock_take(struct target_lock *lock, pid_t pid, uint64_t run);
void target_lock_release(struct target_lock *lock);
