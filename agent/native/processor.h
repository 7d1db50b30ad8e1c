// All that native stacks need to know of the processor.
#pragma once

#include "os/memory.h"

#include <sys/user.h>

// Registers go by their DWARF numbers.
#define REGISTER_COUNT 17
#define REGISTER_FRAME 6
#define REGISTER_SP 7
#define REGISTER_PC 16
#define PRESERVED_COUNT 6

extern const uint8_t preserved_registers[PRESERVED_COUNT]; // across a call
extern const uint64_t perf_register_mask;                  // REGISTER_COUNT of them

void registers_from_perf(const uint64_t *sampled, uint64_t registers[REGISTER_COUNT]);
void registers_from_ptrace(const struct user_regs_struct *stopped,
                           uint64_t registers[REGISTER_COUNT]);

// How much stack the function that starts with `code` takes for its locals.
size_t code_find_locals_size(struct view code);
// How many jumps in `code`, which lies at `address`, land after `start` and before `end`.
size_t code_count_jumps(struct view code, remote_address address, remote_address start,
                        remote_address end);
