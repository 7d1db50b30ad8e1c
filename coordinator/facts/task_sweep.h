// Gives runs what their processes had while they were seen: resident memory, and GPU time.
#pragma once

#include "facts/task_runs.h"

struct task_sweep {
    struct task_runs *runs;
    struct map processes; // from an identity to its part of the list
};

// Sorts the runs, which must then stay as they are, and marks them unmeasured.
void task_sweep_init(struct task_sweep *sweep, struct task_runs *runs);
void task_sweep_fini(struct task_sweep *sweep);

// Each process's memory must come in order of time.
void task_sweep_add_memory(struct task_sweep *sweep, const struct facts *memory);
void task_sweep_add_gpu(struct task_sweep *sweep, const struct facts *samples);
