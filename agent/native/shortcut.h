// What libunwind has worked out for an address, in a form that the agent can apply by itself.
// Nearly every rule has this form, and waking the helper for each stack would add a quarter to its
// cost.
#pragma once

#include "native/capture.h"

enum shortcut_kind {
    SHORTCUT_NONE, // only libunwind can follow the rule
    SHORTCUT_NO_RULE,
    SHORTCUT_ROOT,
    SHORTCUT_FROM_SP,
    SHORTCUT_FROM_FRAME_POINTER,
};

// The places count from the caller's stack pointer, and 0 is for a register that is not saved.
struct shortcut {
    uint8_t kind;
    int32_t caller_sp; // counts from the register
    int32_t return_place, preserved_places[PRESERVED_COUNT];
};

// A thread as it is in one of its frames. Registers are 0 where unknown.
struct frame_state {
    remote_address address, sp;
    uint64_t link, preserved[PRESERVED_COUNT];
    bool is_after_call; // so `address` is one less than the program counter
};

struct frame_state frame_state_of_leaf(const struct capture *capture);

enum shortcut_outcome {
    SHORTCUT_REACHED_CALLER,
    SHORTCUT_REACHED_ROOT,
    SHORTCUT_LOST,
    SHORTCUT_NEEDS_HELPER,
};

enum shortcut_outcome shortcut_follow(const struct shortcut *shortcut,
                                      const struct capture *capture, struct frame_state *state);
