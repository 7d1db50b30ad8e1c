// One thread as the kernel sees it.
#pragma once

#include "os/memory.h"

enum thread_file {
    THREAD_SCHEDSTAT,
    THREAD_SYSCALL,
    THREAD_STAT,
    THREAD_FILE_COUNT
};

struct kernel_thread {
    pid_t pid, tid;
    int fds[THREAD_FILE_COUNT]; // opened on first use
};

struct thread_usage {
    uint64_t cpu_ns;     // lags by up to a scheduler tick while the thread runs
    uint64_t starved_ns; // runnable, but waiting for a CPU
    uint64_t turns;      // on a CPU; grows the moment it gets one
};

enum wait_kind {
    WAIT_NONE,
    WAIT_SLEEP,
    WAIT_LOCK,
    WAIT_IO,
    WAIT_OTHER
};

// What a system call's first arguments say of its wait.
enum wait_object {
    WAITS_ON_NOTHING_NAMED,
    WAITS_ON_A_DESCRIPTOR,
    WAITS_ON_POLLED, // an array of struct pollfd, and its length
    WAITS_ON_EVENTS,
    WAITS_FOR_A_TIME, // on a lock
    WAITS_ON_A_CHILD,
};

struct thread_wait {
    enum wait_kind kind;
    enum wait_object object;
    uint64_t arguments[2];
    remote_address futex;  // if it waits on one
    remote_address sp, pc; // 0 if it is not blocked, or the kernel does not say
};

void kernel_thread_init(struct kernel_thread *thread, pid_t pid, pid_t tid);
void kernel_thread_fini(struct kernel_thread *thread);

// Updates `usage`. False if the thread is gone.
MUST_CHECK bool kernel_thread_read_usage(struct kernel_thread *thread, struct thread_usage *usage);
struct thread_wait kernel_thread_read_wait(struct kernel_thread *thread);
// The core that it runs on, waits for, or last ran on.
MUST_CHECK bool kernel_thread_read_core(struct kernel_thread *thread, int *core, bool *is_runnable);
// As the kernel has it: at most 15 bytes.
MUST_CHECK bool kernel_thread_read_name(struct kernel_thread *thread, char name[16]);
MUST_CHECK bool kernel_thread_read_faults(struct kernel_thread *thread, uint64_t *minor_faults);
