// What a process of interest runs: Python, or a framework's own daemon. An exec ends it.
#pragma once

#include "cpython/locate.h"
#include "frameworks/frameworks.h"
#include "os/procfs.h"

struct program {
    pid_t pid;
    uint64_t start_ticks;
    struct purpose purpose;

    enum location location;
    struct process_memory memory;
    struct python python;
    struct error problem; // if unreadable

    int64_t cpu_ns; // at the last census
    double load;    // the share of a core that it used lately
    bool is_chosen;
    struct target *target; // the sampler's, while it samples
};

// Null if the process is of no interest.
struct program *program_create(pid_t pid, const struct process_stat *stat);
void program_destroy(struct program *program);

// Looks again at what can change without an exec. True if the coordinator should hear of it.
bool program_refresh(struct program *program);
