// How much memory a process has.
#pragma once

#include "common/base.h"

struct resident {
    int64_t private_bytes;
    int64_t shared_bytes; // files and shared memory, such as Ray's object store
    int64_t mapped_bytes; // address space that is not its own to write, resident or not
};

// From an open /proc/PID/statm. False if the process has no memory any more.
MUST_CHECK bool resident_read(int statm_fd, struct resident *resident);
