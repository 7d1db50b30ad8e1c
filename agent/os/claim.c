#include "os/claim.h"

#include "os/procfs.h"

#include <fcntl.h>
#include <unistd.h>

#define PID_BITS 22
#define RUN_BITS 40

static bool has_rival(const struct claim *claim)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = claim->offset, .l_len = 1};
    return fcntl(claim->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void set_lock(const struct claim *claim, short type)
{
    fcntl(claim->fd, F_OFD_SETLK,
          &(struct flock){.l_type = type, .l_start = claim->offset, .l_len = 1});
}

void claim_take(struct claim *claim, pid_t pid, uint64_t run)
{
    if (claim->state == CLAIM_NONE) {
        int64_t own_pid = procfs_status_last(pid, "NSpid:");
        claim->fd = procfs_open(pid, "ns/pid");
        claim->offset = (off_t)(run >> (64 - RUN_BITS) << PID_BITS) + (own_pid > 0 ? own_pid : pid);
        claim->state = CLAIM_DENIED;
    }
    if (claim->state == CLAIM_HELD || has_rival(claim))
        return;
    // The file opens only for reading, so the lock is a shared one. If two take it at once, at
    // least one sees the other's.
    set_lock(claim, F_RDLCK);
    if (has_rival(claim))
        set_lock(claim, F_UNLCK);
    else
        claim->state = CLAIM_HELD;
}

void claim_release(struct claim *claim)
{
    if (claim->state != CLAIM_NONE && claim->fd >= 0)
        close(claim->fd);
    claim->state = CLAIM_NONE;
}
