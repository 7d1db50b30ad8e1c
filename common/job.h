// A user's command that runs under one of our programs, and sees what it would see without us.
//
//     supervisor ─┬─ monitor
//                 └─ profiler ─ (agent) ─ job
//
// The process that the user started stays as the supervisor, and stands in for the job: it passes
// on signals, stops when the job does, and ends as the job does. It does nothing else, so no
// failure of the profiler's reaches the job or loses its status. The agent is the job's parent,
// because Yama lets a process read only its descendants.
//
// The job stays in the user's process group, so a signal to the group reaches it by itself. No
// receiver can tell how a signal was addressed. The monitor, which is in that group too and whose
// id nobody knows, therefore says which signals the job has had already.
#pragma once

#include "common/base.h"

#include <sys/types.h>

struct job {
    char **argv; // within main()'s
    bool gets_no_signals;
    bool runs_anyway; // if the profiler ends without starting it

    int supervisor_fd; // a pipe, for its id and then its status
    pid_t pid;         // while it runs
    bool has_started;
};

// Returns in a new process, the profiler, with most signals blocked. Call it before any thread.
MUST_CHECK bool job_supervise(struct job *job, struct error *error);

// In the profiler, or in a descendant that has `supervisor_fd`.
void job_start(struct job *job);
// Collects every child that has ended.
void job_reap(struct job *job);
bool job_has_ended(const struct job *job);
