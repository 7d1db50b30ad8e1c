// What a stack comes to, in the user's terms: which of their lines it is in, and what that line is
// having done. All of it follows from the frames' files and names.
#pragma once

#include "model/dictionary.h"
#include "rules/paths.h"

struct stack_class {
    // Each is the stack up to some frame, or EMPTY_STACK. A job that was installed has no frame of
    // ORIGIN_USER; its own are then those of the first package that it enters.
    uint32_t own;    // the innermost of the job's own
    uint32_t callee; // the one after that
    uint32_t plain;  // the last before the plumbing that follows `own`; the whole if there is none

    enum origin origin; // of the leaf
    enum activity activity;
    enum phase phase;
    bool waits_for_gpu;
    bool is_serving;                     // requests
    const struct framework *framework;   // the first that the stack enters, or null
    bool is_collecting;                  // garbage
    bool is_on_a_loop, is_own_on_a_loop; // an event loop has called the leaf, and `own`
};

struct stack_classes {
    const struct dictionary *dictionary; // which may grow
    const struct rulebook *rules;
    ARRAY(struct stack_class) by_stack;
    ARRAY(struct trait) by_frame;
};

struct stack_class stack_classes_find(struct stack_classes *classes, uint32_t stack);
void stack_classes_fini(struct stack_classes *classes);
