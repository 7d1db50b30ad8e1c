// The programs and libraries that a process has loaded.
#pragma once

#include "common/array.h"
#include "common/buffer.h"
#include "os/memory.h"

struct mapped_file {
    remote_address start; // of its ELF header, if it has one
    const char *path;     // in the process's root; may end in " (deleted)"
    bool is_program;
};

struct maps {
    struct buffer text;
    ARRAY(struct mapped_file) files; // the program first
};

// Sets errno on failure. Finish `maps` either way.
MUST_CHECK bool maps_read(pid_t pid, struct maps *maps);
void maps_fini(struct maps *maps);
