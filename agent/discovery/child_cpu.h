// The CPU time of a process's ended children that is in no sample. The kernel gives a parent the
// sum for all that it has reaped, however short their lives. Each child that we knew is taken off
// that.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct child_cpu {
    int64_t reaped_ns;    // by the kernel, at the last look
    int64_t settled_ns;   // the same, at the last child_cpu_take_missed()
    int64_t explained_ns; // sampled, or already told as missed, or from before the run
};

void child_cpu_restart(struct child_cpu *account, int64_t reaped_ns);
// A child has ended, whose own account is `childs`. `own_ns` of its own time was not missed.
void child_cpu_explain(struct child_cpu *account, const struct child_cpu *childs, int64_t own_ns);
// What has been missed since the last time. A child may be reaped a moment before we see it end, so
// the latest sum waits until the next time, unless this `is_last`.
int64_t child_cpu_take_missed(struct child_cpu *account, bool is_last);
