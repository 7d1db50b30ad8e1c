// A walk up a capture's stack, one rule at a time. It never reads the stack beyond the copy, which
// has changed since.
#pragma once

#include "native/capture.h"
#include "native/libraries.h"
#include "native/rule.h"

struct cursor {
    const struct capture *capture;
    struct libraries *libraries;
    uint64_t registers[REGISTER_COUNT]; // 0 where unknown
    uint32_t known;                     // a bit for each
    bool is_after_call; // so the program counter can be past the end of its function
};

void cursor_init(struct cursor *cursor, const struct capture *capture, struct libraries *libraries);

enum step_outcome {
    STEP_CALLER,
    STEP_ROOT,
    STEP_LOST,
};

enum step_outcome cursor_step(struct cursor *cursor, const struct rule *rule);
