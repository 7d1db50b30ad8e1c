// A thread's registers and the top of its stack, at one moment.
#pragma once

#include "native/processor.h"

#define CAPTURE_SIZE (63 * KIB) // perf takes less than 64

struct capture {
    uint64_t registers[REGISTER_COUNT];
    bool has_all_registers; // or else only the stack pointer and the program counter
    size_t size;
    uint8_t stack[CAPTURE_SIZE]; // from the stack pointer up
};

// For a thread that stands still, and whose stack pointer the capture has.
void capture_copy_stack(struct capture *capture, struct memory *memory);

// False if the copy lacks it.
MUST_CHECK bool capture_read_word(const struct capture *capture, remote_address address,
                                  uint64_t *word);
// The part of the copy between two addresses.
struct view capture_view(const struct capture *capture, remote_address start, remote_address end);
