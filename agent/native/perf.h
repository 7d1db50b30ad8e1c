// Captures a running thread without stopping it.
//
// A free-running timer would fire at moments of its own, and the Python stack would be from
// another. So the timer is armed for one sample just after that stack is read, and fires once the
// thread has run a few microseconds more, however long it first waits for a CPU.
#pragma once

#include "native/capture.h"

#include <linux/perf_event.h>

// Zeroed is closed.
struct perf_timer {
    struct perf_event_mmap_page *ring;
    int fd;
    bool is_armed;
    uint64_t delay_ns;
    uint64_t timed_ns, usual_wait_ns; // of the thread's CPU time, while armed
};

MUST_CHECK bool perf_timer_open(struct perf_timer *timer, pid_t tid, struct error *error);
void perf_timer_close(struct perf_timer *timer);

// Drops a capture that was not taken.
void perf_timer_arm(struct perf_timer *timer);
// False if it has not fired yet. `capture` may be null.
MUST_CHECK bool perf_timer_take(struct perf_timer *timer, struct capture *capture);
