// How to get from one place in a function to its caller, from the call frame information in the
// process's memory (DWARF 5, section 6.4, as the Linux Standard Base lays it out in .eh_frame).
//
// That is a program, and the target chooses it. libunwind trusts it: one wrong byte makes it index
// past its registers.
#pragma once

#include "native/processor.h"

#define MAX_EXPRESSION_SIZE 16

// The frame's address is the caller's stack pointer: what DWARF calls the CFA.
enum recipe_kind {
    RECIPE_UNCHANGED,
    RECIPE_NONE,     // the caller has no such value
    RECIPE_FRAME,    // the frame's address, plus the offset
    RECIPE_REGISTER, // a register, plus the offset
    RECIPE_EXPRESSION,
};

struct recipe {
    uint8_t kind;
    bool is_address; // of the value, on the stack
    uint8_t register_number;
    uint8_t expression_size; // 0 if it is too long to keep
    int32_t offset;
    uint8_t expression[MAX_EXPRESSION_SIZE];
};

// All zeros where there is none.
struct rule {
    remote_address function_start, function_end;
    bool is_signal_return; // so its caller was interrupted, and made no call
    struct recipe frame, return_address, preserved[PRESERVED_COUNT];
};

// `index` is the library's .eh_frame_hdr, or 0.
struct rule rule_find(struct memory *memory, remote_address index, remote_address address);
