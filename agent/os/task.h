// One thread as the kernel sees it.
#pragma once

#include "os/memory.h"

enum task_file {
    TASK_SCHEDSTAT,
    TASK_SYSCALL,
    TASK_STAT,
    TASK_FILE_COUNT
};

struct task {
    pid_t pid, tid;
    int fds[TASK_FILE_COUNT]; // opened on first use
};

struct task_usage {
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

struct task_wait {
    enum wait_kind kind;
    remote_address futex;  // if it waits on one
    remote_address sp, pc; // 0 if it is not blocked, or the kernel does not say
};

void task_init(struct task *task, pid_t pid, pid_t tid);
void task_fini(struct task *task);

// Updates `usage`. False if the thread is gone.
MUST_CHECK bool task_read_usage(struct task *task, struct task_usage *usage);
struct task_wait task_read_wait(struct task *task);
// As the kernel has it: at most 15 bytes.
MUST_CHECK bool task_read_name(struct task *task, char name[16]);
MUST_CHECK bool task_read_faults(struct task *task, uint64_t *minor_faults);
