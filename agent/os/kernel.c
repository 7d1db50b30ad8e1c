#include "os/kernel.h"

#include "common/file.h"
#include "common/text.h"
#include "os/exit_watch.h"
#include "os/target_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

const struct kernel_feature_text kernel_features[KERNEL_FEATURE_COUNT] = {
    [KERNEL_PIDFDS] = {"pidfds", "5.3", .loss = "most exit statuses"},
    [KERNEL_KEPT_STATUSES] = {"statuses in pidfds", "6.15", .loss = "most exit statuses",
                              .is_often_lacking = true},
    [KERNEL_PRESSURE] = {"PSI", "4.20", "pressure counters", .cure = "boot with psi=1"},
    [KERNEL_OOM_COUNT] = {"oom_kill", "4.13", .loss = "out-of-memory as a cause of death"},
    [KERNEL_SCHEDULER_STATISTICS] = {"schedstat", "2.6.9", "time starved of CPU",
                                     .cure = "sysctl kernel.sched_schedstats=1"},
    [KERNEL_IO_ACCOUNTING] = {"/proc/PID/io", "2.6.20", .loss = "each process's disk traffic"},
    [KERNEL_CURRENT_CALL] = {"/proc/PID/syscall", "2.6.27", .loss = "the kinds of waits"},
    [KERNEL_INNER_IDS] = {"NSpid", "4.1", .loss = "musl programs in containers"},
    [KERNEL_DESCRIPTOR_LOCKS] = {"OFD locks", "3.15",
                                 .loss = "the guard against two agents on one process"},
    [KERNEL_MEMORY_FILES] = {"memfd", "3.17", .loss = "spans"},
    [KERNEL_THREAD_STOPS] = {"waitid on threads", "4.7", .loss = "--native=ptrace"},
};

static bool is_open(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

// -1 if there is no such file, or no such key in it.
static int64_t read_number(const char *path, const char *key)
{
    struct buffer text = {0};
    int64_t number = file_read(path, MIB, &text) ? text_number_after(buffer_text(&text), key) : -1;
    buffer_fini(&text);
    return number;
}

// Those that are switched off are all 0.
static bool has_scheduler_statistics(void)
{
    struct buffer text = {0};
    bool has =
        file_read("/proc/self/schedstat", KIB, &text) && !text_equal(buffer_text(&text), "0 0 0\n");
    buffer_fini(&text);
    return has;
}

static bool has_descriptor_locks(void)
{
    int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    bool has = fcntl(fd, F_OFD_GETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
    return is_open(fd) && has;
}

static struct utsname identify(void)
{
    struct utsname system = {0};
    uname(&system);
    system.release[strspn(system.release, "0123456789.")] = 0;
    return system;
}

bool kernel_has(enum kernel_feature feature)
{
    switch (feature) {
    case KERNEL_PIDFDS:
        return is_open(exit_watch_open(getpid()));
    case KERNEL_KEPT_STATUSES: // only a process's end would show it
        return strverscmp(identify().release, kernel_features[feature].since) >= 0;
    case KERNEL_PRESSURE:
        return read_number("/proc/pressure/cpu", "total=") >= 0;
    case KERNEL_OOM_COUNT:
        return read_number("/proc/vmstat", "\noom_kill ") >= 0;
    case KERNEL_SCHEDULER_STATISTICS:
        return has_scheduler_statistics();
    case KERNEL_IO_ACCOUNTING: // with file capabilities, we may not read these two of our own
        return access("/proc/self/io", F_OK) == 0;
    case KERNEL_CURRENT_CALL:
        return access("/proc/self/syscall", F_OK) == 0;
    case KERNEL_INNER_IDS:
        return read_number("/proc/self/status", "\nNSpid:") >= 0;
    case KERNEL_DESCRIPTOR_LOCKS:
        return has_descriptor_locks();
    case KERNEL_MEMORY_FILES:
        return is_open((int)syscall(SYS_memfd_create, "trial", 0));
    case KERNEL_THREAD_STOPS: // we are not our own child
        return waitid(P_PID, getpid(), &(siginfo_t){0}, WEXITED | WNOHANG | __WALL) != 0 &&
               errno == ECHILD;
    case KERNEL_FEATURE_COUNT:
        break;
    }
    return false;
}

void kernel_describe_losses(struct error *notice)
{
    struct buffer losses = {0};
    for (enum kernel_feature i = 0; i < KERNEL_FEATURE_COUNT; i++)
        if (!kernel_features[i].is_often_lacking && !kernel_has(i))
            buffer_format(&losses, "%s%s (no %s)", losses.size ? ", " : "", kernel_features[i].loss,
                          kernel_features[i].name);
    *notice->text = 0;
    if (losses.size)
        error_format(notice, "runs Linux %s, and so goes without %s", identify().release,
                     buffer_text(&losses));
    buffer_fini(&losses);
}
