#include "os/kernel_thread.h"

#include "common/text.h"
#include "os/procfs.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// The headers of a portable build are older than these.
#if defined __x86_64__ && !defined __NR_statx
#define __NR_preadv2 327
#define __NR_pwritev2 328
#define __NR_statx 332
#endif
#ifndef __NR_io_uring_enter
#define __NR_io_uring_enter 426
#endif

#define NOT_OPEN (-1)
#define UNAVAILABLE (-2)
#define SPARE_DESCRIPTORS 128

void kernel_thread_init(struct kernel_thread *thread, pid_t pid, pid_t tid)
{
    *thread = (struct kernel_thread){pid, tid, {NOT_OPEN, NOT_OPEN, NOT_OPEN}};
}

void kernel_thread_fini(struct kernel_thread *thread)
{
    for (int file = 0; file < THREAD_FILE_COUNT; file++)
        if (thread->fds[file] >= 0)
            close(thread->fds[file]);
}

static bool can_keep(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur;
}

static bool read_file(struct kernel_thread *thread, enum thread_file file, char *text,
                      size_t capacity)
{
    static const char *const names[] = {"schedstat", "syscall", "stat"};
    int fd = thread->fds[file];
    if (fd == NOT_OPEN) {
        char name[48];
        snprintf(name, sizeof name, "task/%d/%s", thread->tid, names[file]);
        fd = procfs_open(thread->pid, name);
        thread->fds[file] = fd < 0 ? UNAVAILABLE : can_keep(fd) ? fd : NOT_OPEN;
    }
    if (fd < 0)
        return false;
    ssize_t length = pread(fd, text, capacity - 1, 0);
    if (thread->fds[file] == NOT_OPEN)
        close(fd);
    text[MAX(length, 0)] = 0;
    return length > 0;
}

static bool read_stat(struct kernel_thread *thread, struct process_stat *stat)
{
    char text[1024];
    return read_file(thread, THREAD_STAT, text, sizeof text) && procfs_parse_stat(text, stat) &&
           stat->state != 'Z';
}

bool kernel_thread_read_usage(struct kernel_thread *thread, struct thread_usage *usage)
{
    char text[96], *next = text;
    bool was_read = read_file(thread, THREAD_SCHEDSTAT, text, sizeof text);
    // An open file stays with its thread, even if another takes the id.
    if (!was_read && thread->fds[THREAD_SCHEDSTAT] >= 0)
        return false;
    if (was_read && strcmp(text, "0 0 0\n") != 0) {
        usage->cpu_ns = strtoull(next, &next, 10);
        usage->starved_ns = strtoull(next, &next, 10);
        usage->turns = strtoull(next, &next, 10);
        return true;
    }
    // On a kernel without scheduler statistics, any thread may have run at any time.
    struct process_stat stat;
    if (!read_stat(thread, &stat))
        return false;
    usage->cpu_ns = stat.cpu_ns;
    usage->turns++;
    return true;
}

bool kernel_thread_read_core(struct kernel_thread *thread, int *core, bool *is_runnable)
{
    struct process_stat stat;
    if (!read_stat(thread, &stat))
        return false;
    *core = stat.core;
    *is_runnable = stat.state == 'R';
    return true;
}

bool kernel_thread_read_name(struct kernel_thread *thread, char name[16])
{
    struct process_stat stat;
    bool is_there = read_stat(thread, &stat);
    if (is_there)
        text_copy_printable(name, 16, stat.name);
    return is_there;
}

bool kernel_thread_read_faults(struct kernel_thread *thread, uint64_t *minor_faults)
{
    struct process_stat stat;
    bool is_there = read_stat(thread, &stat);
    if (is_there)
        *minor_faults = stat.minor_faults;
    return is_there;
}

static const struct {
    long number;
    enum wait_kind kind;
    enum wait_object object;
} calls[] = {
#define ON_NOTHING(name, kind)                    \
    {                                             \
        __NR_##name, kind, WAITS_ON_NOTHING_NAMED \
    }
#define ON_A_DESCRIPTOR(name)                       \
    {                                               \
        __NR_##name, WAIT_IO, WAITS_ON_A_DESCRIPTOR \
    }
    ON_NOTHING(futex, WAIT_LOCK),
    ON_NOTHING(semop, WAIT_LOCK),
    ON_NOTHING(semtimedop, WAIT_LOCK),
    {SYS_flock, WAIT_LOCK, WAITS_ON_A_DESCRIPTOR},
    {SYS_fcntl, WAIT_LOCK, WAITS_ON_A_DESCRIPTOR},
    ON_NOTHING(nanosleep, WAIT_SLEEP),
    ON_NOTHING(clock_nanosleep, WAIT_SLEEP),
    ON_NOTHING(rt_sigsuspend, WAIT_SLEEP),
    ON_NOTHING(rt_sigtimedwait, WAIT_SLEEP),
    {SYS_wait4, WAIT_OTHER, WAITS_ON_A_CHILD},
    {SYS_waitid, WAIT_OTHER, WAITS_ON_A_CHILD},
    {SYS_ppoll, WAIT_IO, WAITS_ON_POLLED},
    {SYS_pselect6, WAIT_IO, WAITS_ON_EVENTS},
    {SYS_epoll_pwait, WAIT_IO, WAITS_ON_EVENTS},
    ON_A_DESCRIPTOR(read),
    ON_A_DESCRIPTOR(readv),
    ON_A_DESCRIPTOR(pread64),
    ON_A_DESCRIPTOR(preadv),
    ON_A_DESCRIPTOR(preadv2),
    ON_A_DESCRIPTOR(write),
    ON_A_DESCRIPTOR(writev),
    ON_A_DESCRIPTOR(pwrite64),
    ON_A_DESCRIPTOR(pwritev),
    ON_A_DESCRIPTOR(pwritev2),
    ON_A_DESCRIPTOR(recvfrom),
    ON_A_DESCRIPTOR(recvmsg),
    ON_A_DESCRIPTOR(recvmmsg),
    ON_A_DESCRIPTOR(sendto),
    ON_A_DESCRIPTOR(sendmsg),
    ON_A_DESCRIPTOR(sendmmsg),
    ON_A_DESCRIPTOR(sendfile),
    ON_A_DESCRIPTOR(splice),
    ON_A_DESCRIPTOR(copy_file_range),
    ON_A_DESCRIPTOR(accept),
    ON_A_DESCRIPTOR(accept4),
    ON_A_DESCRIPTOR(connect),
    ON_A_DESCRIPTOR(getdents64),
    ON_A_DESCRIPTOR(fsync),
    ON_A_DESCRIPTOR(fdatasync),
    ON_NOTHING(openat, WAIT_IO),
    ON_NOTHING(close, WAIT_IO),
    ON_NOTHING(newfstatat, WAIT_IO),
    ON_NOTHING(statx, WAIT_IO),
    ON_NOTHING(msync, WAIT_IO),
    ON_NOTHING(io_getevents, WAIT_IO),
    ON_NOTHING(io_uring_enter, WAIT_IO),
#ifdef SYS_select // and the other calls that newer architectures never had
    ON_NOTHING(pause, WAIT_SLEEP),
    ON_NOTHING(open, WAIT_IO),
    ON_NOTHING(stat, WAIT_IO),
    {SYS_poll, WAIT_IO, WAITS_ON_POLLED},
    {SYS_select, WAIT_IO, WAITS_ON_EVENTS},
    {SYS_epoll_wait, WAIT_IO, WAITS_ON_EVENTS},
#endif
};

static void classify_call(long number, struct thread_wait *wait)
{
    size_t i = 0;
    while (i < COUNT_OF(calls) && calls[i].number != number)
        i++;
    wait->kind = i < COUNT_OF(calls) ? calls[i].kind : WAIT_OTHER;
    wait->object = i < COUNT_OF(calls) ? calls[i].object : WAITS_ON_NOTHING_NAMED;
    // With no descriptors these are time.sleep() before Python 3.11, and pause() on arm64.
    if ((wait->object == WAITS_ON_EVENTS || wait->object == WAITS_ON_POLLED) && !wait->arguments[0])
        *wait = (struct thread_wait){.kind = WAIT_SLEEP, .pc = wait->pc};
}
struct thread_wait kernel_thread_read_wait(struct kernel_thread *thread)
{
    // "running", or a system call's number and arguments (-1 for none), then sp and pc.
    char text[256], *next, *rest;
    struct thread_wait wait = {.kind = WAIT_NONE};
    struct process_stat stat;
    if (!read_file(thread, THREAD_SYSCALL, text, sizeof text)) {
        char state = read_stat(thread, &stat) ? stat.state : 'Z';
        wait.kind = state == 'R' ? WAIT_NONE : state == 'D' ? WAIT_IO : WAIT_OTHER;
    } else if (text[0] != 'r') {
        long number = strtol(text, &next, 10);
        wait.arguments[0] = wait.pc = strtoull(next, &next, 16);
        wait.arguments[1] = strtoull(next, &rest, 16);
        wait.futex = number == SYS_futex ? wait.arguments[0] : 0;
        classify_call(number, &wait);
        // A futex's fourth argument is its timeout.
        if (wait.futex && (strtoull(rest, &rest, 16), strtoull(rest, NULL, 16)))
            wait.object = WAITS_FOR_A_TIME;
        while (next[0] == ' ' && next[1] == '0') {
            wait.sp = wait.pc;
            wait.pc = strtoull(next, &next, 16);
        }
    }
    return wait;
}
