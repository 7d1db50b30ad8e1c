#include "os/kernel_thread.h"

#include "common/text.h"
#include "os/procfs.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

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

static enum wait_kind kind_of_call(long number, uint64_t first_argument)
{
    switch (number) {
    case SYS_futex:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        return WAIT_LOCK;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
#ifdef SYS_pause
    case SYS_pause:
#endif
        return WAIT_SLEEP;
#ifdef SYS_select // and the other calls that newer architectures never had
    case SYS_open:
    case SYS_stat:
    case SYS_poll:
    case SYS_epoll_wait:
        return WAIT_IO;
    case SYS_select:
#endif
    case SYS_pselect6: // with no descriptors, how time.sleep() works before Python 3.11
        return first_argument ? WAIT_IO : WAIT_SLEEP;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_copy_file_range:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_ppoll:
    case SYS_epoll_pwait:
    case SYS_openat:
    case SYS_close:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_getdents64:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_msync:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
        return WAIT_IO;
    default:
        return WAIT_OTHER;
    }
}

struct thread_wait kernel_thread_read_wait(struct kernel_thread *thread)
{
    // "running", or a system call's number and arguments (-1 for none), then sp and pc.
    char text[256], *next;
    struct thread_wait wait = {.kind = WAIT_NONE};
    struct process_stat stat;
    if (!read_file(thread, THREAD_SYSCALL, text, sizeof text)) {
        char state = read_stat(thread, &stat) ? stat.state : 'Z';
        wait.kind = state == 'R' ? WAIT_NONE : state == 'D' ? WAIT_IO : WAIT_OTHER;
    } else if (text[0] != 'r') {
        long number = strtol(text, &next, 10);
        uint64_t argument = wait.pc = strtoull(next, &next, 16);
        wait.kind = kind_of_call(number, argument);
        wait.futex = number == SYS_futex ? argument : 0;
        while (next[0] == ' ' && next[1] == '0') {
            wait.sp = wait.pc;
            wait.pc = strtoull(next, &next, 16);
        }
    }
    return wait;
}
