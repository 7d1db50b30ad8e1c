// Numbers as DWARF stores them. Reading past the end gives zeros, and sets `is_cut`.
#pragma once

#include "os/memory.h"

#define LEB128 0 // in place of a size: as many bytes as the number needs

struct dwarf {
    struct view rest;
    bool is_cut;
};

struct view dwarf_take(struct dwarf *dwarf, uint64_t size);
struct view dwarf_take_block(struct dwarf *dwarf); // a size, and that many bytes

// `size` is at most 8.
uint64_t dwarf_take_unsigned(struct dwarf *dwarf, size_t size);
int64_t dwarf_take_signed(struct dwarf *dwarf, size_t size);
