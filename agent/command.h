// A job that runs as the agent's child. Yama lets a process read its descendants, and as their
// reaper the agent stays their ancestor even when they are orphaned.
#pragma once

#include "common/base.h"

#include <sys/resource.h>
#include <sys/types.h>

struct command {
    char **argv;
    struct rlimit file_limit; // the one that the job should have
    pid_t pid;                // while it runs
    bool has_started;
    int status; // as a shell would give it
    int64_t interrupted_ns;
};

// For a launcher that signals every process itself. Call it before any thread starts.
void command_leave_signals_to_job(void);
void command_start(struct command *command);
// Collects every child that has ended.
void command_reap(struct command *command);
void command_forward_signal(struct command *command, int number);
