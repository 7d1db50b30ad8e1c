// Preloaded, it makes this kernel look like Linux 3.10 as it was released. Later system calls and
// flags fail as they did there, and later files and lines of /proc are missing.
#define _GNU_SOURCE 1 // NOLINT(*-reserved-identifier, cert-*)
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEWEST_CALL SYS_finit_module

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define FAIL_WITH(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define INVALID(call, argument, test, value)                             \
    LOAD(nr), SKIP_UNLESS(BPF_JEQ, SYS_##call, 3), LOAD(args[argument]), \
        SKIP_UNLESS(test, value, 1), FAIL_WITH(EINVAL)

__attribute__((constructor)) static void refuse_later_calls(void)
{
    struct sock_filter filter[] = {
        LOAD(nr),
        // glibc tried rseq before this ran, and would abort if it failed in a later thread.
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rseq, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, getenv("KEEP_GETRANDOM") ? SYS_getrandom : 0, 2, 0),
        SKIP_UNLESS(BPF_JGT, NEWEST_CALL, 1),
        FAIL_WITH(ENOSYS),
        INVALID(fcntl, 1, BPF_JEQ, F_OFD_GETLK),
        INVALID(fcntl, 1, BPF_JEQ, F_OFD_SETLK),
        INVALID(openat, 2, BPF_JSET, O_TMPFILE & ~O_DIRECTORY),
        INVALID(perf_event_open, 4, BPF_JSET, PERF_FLAG_FD_CLOEXEC),
        INVALID(prctl, 0, BPF_JGT, PR_GET_TID_ADDRESS),
        INVALID(waitid, 3, BPF_JSET, __WALL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        abort();
}

static int is_among(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static int is_missing(const char *path)
{
    static const char *const later[] = {"/proc/pressure/*", "/proc/*/smaps_rollup",
                                        "/proc/*/timens_offsets", NULL};
    static const char *const optional[] = {"/proc/*/schedstat", "/proc/*/io", "/proc/*/syscall",
                                           NULL};
    return is_among(path, later) || (getenv("NO_STATISTICS") && is_among(path, optional));
}

// Those who read these files open them anew each time, and so can do with a pipe.
static int leave_out_later_lines(int fd)
{
    static const char *const later[] = {"NS*",  "Rss[AFS]*",  "Umask:*",       "MemAvailable:*",
                                        "0::*", "oom_kill *", "* - cgroup2 *", NULL};
    FILE *file = fdopen(fd, "r");
    int ends[2];
    if (!file || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        abort();
    for (char line[4096]; fgets(line, sizeof line, file);)
        if (!is_among(line, later))
            dprintf(ends[1], "%s", line);
    fclose(file);
    close(ends[1]);
    return ends[0];
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved

int open(const char *path, int flags, ...)
{
    static const char *const shorter[] = {"/proc/*/status", "/proc/*/cgroup", "/proc/*/mountinfo",
                                          "/proc/meminfo",  "/proc/vmstat",   NULL};
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    int fd = openat(AT_FDCWD, is_missing(path) ? "" : path, flags, mode);
    return fd >= 0 && is_among(path, shorter) ? leave_out_later_lines(fd) : fd;
}

int access(const char *path, int mode)
{
    return (int)syscall(SYS_faccessat, AT_FDCWD, is_missing(path) ? "" : path, mode);
}

int uname(struct utsname *system)
{
    int status = (int)syscall(SYS_uname, system);
    snprintf(system->release, sizeof system->release, "3.10.0");
    return status;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
