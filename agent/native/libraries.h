// The code that a process has mapped, kept up to date as it loads more.
#pragma once

#include "os/elf_image.h"
#include "os/maps.h"

#define IDENTITY_SIZE KIB

struct library {
    remote_address start, end; // of its code
    remote_address header;     // 0 for code that no file holds
    char *path;
    uint64_t inode;

    // Known once libraries_find() has returned it.
    bool is_examined;
    struct elf_image image;
    uint64_t identity; // a hash of its start, which has the build id; 0 if it is not ELF
};

struct libraries {
    pid_t pid;
    struct memory *memory;
    ARRAY(struct library *) list; // by address
    int64_t code_kib;             // as the kernel counts it
    int64_t checked_ns, listed_ns;
};

void libraries_init(struct libraries *libraries, pid_t pid, struct memory *memory);
void libraries_fini(struct libraries *libraries);

// Cheap enough for every stack. `is_suspect` if an address was in no library. True if one has gone,
// and with it all that pointed to it.
MUST_CHECK bool libraries_refresh(struct libraries *libraries, int64_t now_ns, bool is_suspect);
const struct library *libraries_find(struct libraries *libraries, remote_address address);
