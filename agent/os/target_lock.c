#include "os/target_lock.h"

#include "os/procfs.h"
#include "os/tids.h"

#include <fcntl.h>
#include <unistd.h>

#define PID_BITS 22
#define RUN_BITS 40

static bool has_rival(const struct target_lock *lock)
{
    struct flock rival = {.l_type = F_WRLCK, .l_start = lock->offset, .l_len = 1};
    return fcntl(lock->fd, F_OFD_GETLK, &rival) == 0 && rival.l_type != F_UNLCK;
}

static void set_lock(const struct target_lock *lock, short type)
{
    fcntl(lock->fd, F_OFD_SETLK,
          &(struct flock){.l_type = type, .l_start = lock->offset, .l_len = 1});
}

void target_lock_take(struct target_lock *lock, pid_t pid, uint64_t run)
{
    if (lock->state == TARGET_LOCK_NONE) {
        pid_t own_pid = tids_inner_id(pid);
        lock->fd = procfs_open(pid, "ns/pid");
        lock->offset = (off_t)(run >> (64 - RUN_BITS) << PID_BITS) + (own_pid > 0 ? own_pid : pid);
        lock->state = TARGET_LOCK_DENIED;
    }
    if (lock->state == TARGET_LOCK_HELD || has_rival(lock))
        return;
    // The file opens only for reading, so the lock is a shared one. If two take it at once, at
    // least one sees the other's.
    set_lock(lock, F_RDLCK);
    if (has_rival(lock))
        set_lock(lock, F_UNLCK);
    else
        lock->state = TARGET_LOCK_HELD;
}

void target_lock_release(struct target_lock *lock)
{
    if (lock->state != TARGET_LOCK_NONE && lock->fd >= 0)
        close(lock->fd);
    lock->state = TARGET_LOCK_NONE;
}
