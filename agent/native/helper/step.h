// From a frame to its caller, by libunwind.
#pragma once

#include "native/helper/accessors.h"

struct rule {
    uint64_t space;
    struct code_place place;
    remote_address function_start, function_end; // 0 if the library has no rule for the address
    bool is_signal_return;                       // so its caller was interrupted, and made no call
    void *state;                                 // libunwind's, or null
    unw_word_t return_register;                  // the one whose rule gives the return address
    struct shortcut shortcut;
};

enum step_outcome {
    STEP_CALLER,
    STEP_ROOT,
    STEP_LOST,
    STEP_LACKS_FRAME_POINTER,
    STEP_LACKS_LINK_REGISTER,
};

struct step {
    struct registers caller;
    remote_address frame_record; // where the caller's frame pointer was saved, or 0
};

// It never reads the stack beyond the copy, which has changed since.
enum step_outcome step_take(struct accessors *accessors, const struct rule *rule,
                            const struct registers *callee, struct step *step);
struct shortcut step_find_shortcut(struct accessors *accessors, const struct rule *rule);
