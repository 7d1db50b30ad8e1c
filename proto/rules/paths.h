// Whose code a file is, by its path.
#pragma once

#include "rules/rulebook.h"

struct code_class {
    enum origin origin;
    enum activity activity;
    const struct framework *framework; // or null
    enum phase phase;
    bool runs_an_event_loop, serves, waits_for_gpu;
    uint64_t package; // a hash of its name, in a library
};

struct code_class code_classify(const struct rulebook *book, const char *path,
                                const char *function);

// The last two parts of a path, which are enough to know a file by.
const char *path_shorten(const char *path);
// The top-level package or module that a file is part of, or "[own code]".
void path_append_package(const struct rulebook *book, const char *path, struct buffer *name);
