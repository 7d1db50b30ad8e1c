// What only the file of a program knows: sections are not loaded into memory.
#pragma once

#include "common/array.h"

#include <sys/types.h>

// The section's address before relocation, or 0.
uint64_t elf_file_find_section(int fd, const char *name);

struct build_id {
    char text[2 * 32 + 1]; // in hexadecimal; empty for none
};
struct build_id elf_file_read_build_id(int fd);

struct elf_function {
    uint64_t address; // before relocation
    uint32_t size;
    uint32_t name; // where it is, counted from `names`
};

struct elf_functions {
    ARRAY(struct elf_function) list; // by address
    off_t names;                     // in the file
};

// Adds all that it names, or if it is stripped, those that it exports.
void elf_file_read_functions(int fd, struct elf_functions *functions);
