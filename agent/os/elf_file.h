// What only the file of a program knows: sections are not loaded into memory.
#pragma once

#include <stdint.h>

// The section's address before relocation, or 0.
uint64_t elf_file_find_section(int fd, const char *name);
