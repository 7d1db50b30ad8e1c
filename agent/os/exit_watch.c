#include "os/exit_watch.h"

#include "os/procfs.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open // in a portable build's headers
#define SYS_pidfd_open 434
#endif

// The first version of the kernel's struct pidfd_info, which older headers lack.
struct process_info {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};
#define GET_INFO _IOWR(0xff, 11, struct process_info)
#define INFO_EXIT (1 << 3)

int exit_watch_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int exit_watch_status(int watch_fd, pid_t pid, uint64_t start_ticks)
{
    // The descriptor learns it when /proc forgets it, so this order misses nothing.
    struct process_stat stat;
    if (procfs_stat(pid, &stat) && stat.start_ticks == start_ticks)
        return stat.exit_status;
    struct process_info info = {.mask = INFO_EXIT};
    return ioctl(watch_fd, GET_INFO, &info) == 0 && info.mask & INFO_EXIT ? info.exit_code
                                                                          : STATUS_UNKNOWN;
}
