// Copies a thread's stack from the core that it runs on, so that it cannot change meanwhile.
//
// That takes some tens of microseconds from the thread in each tick. So it is only for one whose
// stack has lately changed faster than an ordinary read can follow. A timer on its core takes the
// copy just before the tick comes to it. Where that fails, the tick makes an ordinary read.
//
// The kind of read is chosen before the sample. To replace only the reads that are torn would take
// time from the functions in which they tear. Just two copies are given up for what they hold: one
// from the middle of a yield, and one that is too deep.
#pragma once

#include "os/kernel_thread.h"

struct thread;
struct thread_context;

// Zeroed has had only ordinary reads.
struct core_reader {
    struct core_copier *copier; // or null
    int64_t paid_ns;            // see core_reader_note()
    int64_t end_ns;             // of the copier, or else of a rest after it failed
    int64_t rest_ns;
};

// What the thread was doing at the moment of a copy.
struct core_sample {
    bool holds_gil;
    struct thread_wait wait;
};

void core_reader_fini(struct core_reader *reader);

// After each ordinary read of a thread.
void core_reader_note(struct thread *thread, struct thread_context *context);
// In each look at it. Leaves this tick's stack in the context's reader, if there is one.
MUST_CHECK bool core_reader_take(struct thread *thread, struct thread_context *context,
                                 struct core_sample *sample);
