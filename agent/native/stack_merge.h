// Puts native frames between Python frames. docs/native.md explains when the two fit.
//
// Each call of the interpreter's loop runs a group of Python frames. Without the interpreter's own
// functions, a native stack is islands of frames between those calls.
#pragma once

#include "native/unwinder.h"

struct python_frame {
    uint32_t id;                         // the caller's
    bool is_entry;                       // the first of a group
    remote_address line_start, line_end; // its line's instructions; 0 if unknown
    remote_address object; // the frame itself, where functions can share their instructions; else 0
};
typedef ARRAY(struct python_frame) python_frames; // root first

// With neither, native frames are missing here.
struct merged_frame {
    const struct python_frame *python;
    struct function *native;
};

struct stack_merge {
    ARRAY(struct merged_frame) frames; // the result, root first
    ARRAY(size_t) groups, evaluators;  // where each starts, root first
};

void stack_merge_fini(struct stack_merge *merge);

// The result has every Python frame. False if it lacks native ones because they did not fit.
// `is_one_moment` if the thread is known not to have run between the two reads.
bool stack_merge_run(struct stack_merge *merge, const python_frames *python,
                     const struct native_stack *native, const struct capture *capture,
                     bool is_one_moment);
