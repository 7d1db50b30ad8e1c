// What a process of interest runs: Python, or a framework's own daemon. An exec ends it.
#pragma once

#include "cpython/locate.h"
#include "frameworks/frameworks.h"
#include "os/devices.h"
#include "os/procfs.h"
#include "os/target_lock.h"
#include "source/notebook.h"

struct program {
    pid_t pid;
    uint64_t start_ticks, image;
    int64_t started_ns;
    const struct program *parent; // its nearest ancestor that is a program, while that lives
    struct process_info info;
    struct gpu_set gpus; // that it had files for at its start

    enum location location;
    struct process_memory memory;
    struct python python;
    struct object_cache objects;
    struct error problem; // if unreadable

    int64_t cpu_ns; // at the last discovery
    double load;    // the share of a core that it used lately
    bool is_chosen;
    // The sampler's.
    struct target_lock lock;
    struct target *target; // while it samples
    struct span_source *span_source;
    struct exit_report *report;
    struct notebook notebook;
    int exit_watch_fd;
};
typedef ARRAY(struct program *) program_list;

// Null if the process is of no interest.
struct program *program_create(pid_t pid, const struct process_stat *stat,
                               const struct program *parent, const struct rulebook *rules,
                               bool is_any_of_interest);
void program_destroy(struct program *program);

// Its memory may still be readable, and look the same: after an exec, or when another process has
// taken its id.
bool program_has_ended(const struct program *program);
bool program_is_denied(const struct program *program); // unreadable, for want of permission
bool program_has_loaded_python(const struct program *program);
// Looks again at what can change without an exec. True if the coordinator should hear of it.
bool program_refresh(struct program *program);
