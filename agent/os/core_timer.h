// Calls a function at given times on a given core, so that whatever else runs there waits
// meanwhile.
//
// It is an ordinary thread of ours, which sleeps on that core. The scheduler decides whether it
// runs at once, and the other thread stays runnable, as it does whenever it shares a core with the
// agent.
//
// A wake-up from another core would be simpler. But the kernel acts on that at the other thread's
// next system call, if that comes first, so the calls would favour such moments.
#pragma once

#include "common/base.h"

// `call` runs in the timer's thread. Null if that cannot be started, or could not tell
// whether it had waited.
struct core_timer *core_timer_create(void (*call)(void *), void *context);
void core_timer_destroy(struct core_timer *timer);

enum core_outcome {
    CORE_KEPT,   // from the call's time until now
    CORE_MISSED, // it was on another, or was interrupted
    CORE_DENIED, // the agent may not run there, or the scheduler had it wait
};

// For `call`, once. The next call is on this core too, if the agent may run there.
enum core_outcome core_timer_check(struct core_timer *timer, int core);

// No call begins between these two. The first waits briefly for one that is due, and is false if
// that has still not ended.
MUST_CHECK bool core_timer_lock(struct core_timer *timer);
void core_timer_unlock(struct core_timer *timer);
// Under the lock. Monotonic times, in order. Only a time that it knows of before the last call
// costs no further wake-up.
void core_timer_add(struct core_timer *timer, int64_t time_ns);
