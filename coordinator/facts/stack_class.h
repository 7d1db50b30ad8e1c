// What a stack comes to, in the user's terms: which of their lines it is in, and what that line is
// having done. All of it follows from the frames' files and names.
#pragma once

#include "model/dictionary.h"

enum origin {
    ORIGIN_NONE,     // a marker, native code, or a launcher
    ORIGIN_STRING,   // `python -c`, or code that a library wrote
    ORIGIN_PLUMBING, // frameworks, threads, event loops
    ORIGIN_STANDARD, // the rest of Python's own library
    ORIGIN_PACKAGE,
    ORIGIN_USER,
};

// Of several in one stack, the last counts.
enum activity {
    ACTIVITY_OTHER,
    ACTIVITY_QUEUEING,
    ACTIVITY_LOADING,
    ACTIVITY_SERIALIZING, // or sending the result
    ACTIVITY_COLLECTIVE,  // a barrier or an all-reduce, which may spin as it waits
    ACTIVITY_IMPORTING,
};

struct framework {
    const char *path, *name;
    bool has_plain_clients; // which only their stacks tell from other Python programs
};

struct stack_class {
    // Each is the stack up to some frame, or EMPTY_STACK. A job that was installed has no frame of
    // ORIGIN_USER; its own are then those of the first package that it enters.
    uint32_t own;    // the innermost of the job's own
    uint32_t callee; // the one after that
    uint32_t plain;  // the last before the plumbing that follows `own`; the whole if there is none

    enum origin origin; // of the leaf
    enum activity activity;
    const struct framework *framework; // the first that the stack enters, or null
};

struct stack_classes {
    const struct dictionary *dictionary; // which may grow
    ARRAY(struct stack_class) by_stack;
    ARRAY(struct trait) by_frame;
};

struct stack_class stack_classes_find(struct stack_classes *classes, uint32_t stack);
void stack_classes_fini(struct stack_classes *classes);

// The last two parts of a path, which are enough to know a file by.
const char *path_shorten(const char *path);
// The top-level package or module that a file is part of.
void path_append_package(const char *path, struct buffer *name);
