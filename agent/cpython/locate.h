// Finds CPython in a process.
#pragma once

#include "cpython/python.h"

enum location {
    PYTHON_ABSENT,
    PYTHON_STARTING, // there, but with no interpreter yet
    PYTHON_UNREADABLE,
    PYTHON_FOUND,
};

// Once found, `python` reads through `memory`. Close that either way. `problem` is set if
// unreadable.
MUST_CHECK enum location python_locate(pid_t pid, struct process_memory *memory,
                                       struct python *python, struct error *problem);

// The part of that which needs only memory: one program or library, whose ELF header is at `start`.
// `runtime_section` is where the file has its .PyRuntime section, or 0.
MUST_CHECK enum location python_locate_in_image(struct memory *memory, remote_address start,
                                                uint64_t runtime_section, struct python *python,
                                                struct error *problem);
