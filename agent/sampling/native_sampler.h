// Samples a thread's native stack, and merges it with the Python one.
#pragma once

#include "native/perf.h"
#include "native/stack_merge.h"
#include "wire/link.pb-c.h"

struct recorder;
struct thread;
struct thread_context;

// What all targets share.
struct native_scratch {
    Wire__Native method;
    bool can_stop_threads;
    struct symbols symbols;
    struct helper *helper; // null unless there are to be native frames
    struct native_stack stack;
    struct stack_merge merge;

    uint64_t lost_stacks, told_lost_stacks; // through the helper's failures
    int64_t next_telling_ns, telling_interval_ns;
};

// No target may be left from the last method.
void native_scratch_set_method(struct native_scratch *scratch, Wire__Native method,
                               struct recorder *recorder);
void native_scratch_fini(struct native_scratch *scratch);
// Before each tick. The result is the helper's process, or 0.
pid_t native_scratch_tend(struct native_scratch *scratch, struct recorder *recorder,
                          int64_t now_ns);
// Makes a notice of the stacks that were lost, if there are more than at the last.
void native_scratch_tell_losses(struct native_scratch *scratch, struct recorder *recorder);

// Of one thread. Zeroed knows nothing.
struct native_sampler {
    python_frames frames; // of its last Python stack
    uint32_t entry;       // the stack under that one's last call from C, plus 1
    uint32_t bare_entry;  // the last of those that had no native frames
    struct perf_timer timer;
    bool is_refused; // by the kernel
    unsigned refusals;
    bool is_awaited;   // its sample is a draft until the timer fires
    bool is_overdue;   // and was at the look before
    bool is_owed;      // its last look failed, though it may never run again
    int64_t deep_ns;   // when its Python frames were last beyond the reach of a capture
    remote_address sp; // where it was last unwound, if it was blocked
};

void native_sampler_fini(struct native_sampler *native);

// After each read of the thread's Python stack, while the recorder still has its frames.
void native_sampler_note_frames(struct thread *thread, const struct thread_context *context);
// Reads the thread's Python stack again. False if the thread is gone.
typedef bool stack_rereader(struct thread *thread, struct thread_context *context);
// Once its state is known. Sets its sample's stack, which was `previous_stack`.
void native_sampler_look(struct thread *thread, struct thread_context *context,
                         uint32_t previous_stack, stack_rereader *read_again);
// Before the next tick: amends its sample if the timer has fired.
void native_sampler_settle(struct thread *thread, struct thread_context *context);
