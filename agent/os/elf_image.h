// A program or library as it lies in a process's memory. Reading it there needs no file, so it
// works across mount namespaces and after the file was deleted or replaced.
#pragma once

#include "os/memory.h"

struct elf_image {
    struct memory *memory;
    uint64_t bias;        // add to an address in the file
    remote_address entry; // where a program starts
    remote_address end;   // of its last segment
    remote_address data;
    uint64_t data_size; // of the last writable segment, with its .bss
    remote_address symbols, strings, gnu_hash, sysv_hash;
    remote_address unwind_index; // .eh_frame_hdr
};

MUST_CHECK bool elf_image_open(struct memory *memory, remote_address header,
                               struct elf_image *image);
// The address of a symbol that the image defines and exports, or 0.
remote_address elf_image_find(const struct elf_image *image, const char *name);

struct elf_symbol {
    remote_address address;
    uint64_t size;
};

// The same, with its size.
struct elf_symbol elf_image_find_symbol(const struct elf_image *image, const char *name);
