// From one process's captures to stacks of named functions.
#pragma once

#include "native/helper.h"
#include "native/symbols.h"

enum function_kind {
    FUNCTION_PLAIN,
    FUNCTION_OF_LIBC,
    FUNCTION_MACHINERY, // the interpreter's
    FUNCTION_EVALUATOR, // its loop, which runs Python frames
};

struct function {
    char *name, *library;
    enum function_kind kind;

    // The caller's.
    uint64_t generation;
    uint32_t frame;
};

// An address that stacks have shown.
struct site {
    struct function *function;
    struct shortcut shortcut;
    bool is_program_start;

    // The stack merge's: where the loop keeps its pointer while it calls from here.
    bool was_in_register;
    uint8_t times_on_stack;
};

struct native_frame {
    struct site *site;
    remote_address sp;
    uint64_t preserved[PRESERVED_COUNT]; // 0 where unknown
};

struct native_stack {
    ARRAY(struct native_frame) frames; // leaf first
    bool is_whole;
};

// `runtime` is an address in the interpreter's data, or 0. The pointers must outlive the unwinder.
struct unwinder *unwinder_create(pid_t pid, struct memory *memory, remote_address runtime,
                                 struct symbols *symbols, struct helper *helper);
void unwinder_destroy(struct unwinder *unwinder);

// From the helper's capture. The functions last until the next call. False, with no frames, if the
// helper failed.
MUST_CHECK bool unwinder_unwind(struct unwinder *unwinder, int64_t now_ns,
                                struct native_stack *stack);
