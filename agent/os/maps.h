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

struct mapped_code {
    remote_address start, end;
    remote_address header; // where its file starts; 0 for none
    const char *path;      // may be empty, or "[vdso]"
    uint64_t inode;
};

struct maps {
    struct buffer text;
    ARRAY(struct mapped_file) files; // the program first
    ARRAY(struct mapped_code) code;  // by address
};

// Sets errno on failure. Finish `maps` either way.
MUST_CHECK bool maps_read(pid_t pid, struct maps *maps);
void maps_fini(struct maps *maps);
