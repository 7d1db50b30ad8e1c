// Captures a running thread without stopping it.
//
// A free-running timer would fire at moments of its own, and the Python stack would be from
// another. So the probe is armed for one sample just after that stack is read, and fires once the
// thread has run a few microseconds more, however long it first waits for a CPU.
#pragma once

#include "native/capture.h"

#include <linux/perf_event.h>

// Zeroed is closed.
struct perf_probe {
    struct perf_event_mmap_page *ring;
    int fd;
    bool is_armed;
    uint64_t delay_ns;
    uint64_t timed_ns, usual_wait_ns; // of the thread's CPU time, while armed
};

MUST_CHECK bool perf_probe_open(struct perf_probe *probe, pid_t tid, struct error *error);
void perf_probe_close(struct perf_probe *probe);

// Drops a capture that was not taken.
void perf_probe_arm(struct perf_probe *probe);
// False if it has not fired yet. `capture` may be null.
MUST_CHECK bool perf_probe_take(struct perf_probe *probe, struct capture *capture);
