// What lies below a thread's Python frames: gets its native stack, and joins the two.
#pragma once

#include "native/perf.h"
#include "native/weave.h"
#include "proto/link.pb-c.h"

struct thread;
struct thread_context;

// What all targets share.
struct workbench {
    Wire__Native method;
    struct symbols symbols;
    struct capture *capture;
    struct native_stack stack;
    struct weave weave;
};

void workbench_set_method(struct workbench *bench, Wire__Native method);
void workbench_fini(struct workbench *bench);

// Of one thread. Zeroed knows nothing.
struct below {
    python_frames frames; // of its last Python stack
    uint32_t entry;       // the stack under that one's last call from C, plus 1
    uint32_t bare_entry;  // the last of those that had no native frames
    struct perf_probe probe;
    bool is_refused; // by the kernel
    unsigned refusals;
    bool is_awaited;   // its sample is a draft until the probe fires
    bool is_overdue;   // and was at the look before
    bool is_owed;      // its last look failed, though it may never run again
    int64_t deep_ns;   // when its Python frames were last beyond the reach of a capture
    remote_address sp; // where it was last unwound, if it was blocked
};

void below_fini(struct below *below);

// After each read of the thread's Python stack, while the recorder still has the steps.
void below_note_frames(struct thread *thread, const struct thread_context *context);
// Once its state is known. Sets its sample's stack, which was `previous_stack`.
void below_look(struct thread *thread, struct thread_context *context, uint32_t previous_stack);
// Before the next tick: amends its sample if the probe has fired.
void below_settle(struct thread *thread, struct thread_context *context);
