// All that native stacks need to know of the processor.
#pragma once

#include "os/memory.h"

#include <sys/user.h>

// Registers go by their DWARF numbers, as in libunwind.
#if defined(__x86_64__)
#define REGISTER_COUNT 17
#define REGISTER_FRAME 6
#define REGISTER_SP 7
#define REGISTER_PC 16
#define REGISTER_RETURN REGISTER_PC // the one whose rule gives the return address
#define PRESERVED_COUNT 6
#define PRESERVED_FRAME 1    // the frame pointer's index among them
#define FRAME_RECORD_REACH 6 // words above a function's locals, in which it can lie
#define SECCOMP_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define REGISTER_COUNT 33
#define REGISTER_FRAME 29
#define REGISTER_SP 31
#define REGISTER_PC 32
#define REGISTER_RETURN 30
#define PRESERVED_COUNT 11
#define PRESERVED_FRAME 10
#define FRAME_RECORD_REACH 32
#define SECCOMP_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

extern const uint8_t preserved_registers[PRESERVED_COUNT]; // across a call
extern const uint64_t perf_register_mask;                  // REGISTER_COUNT of them

void registers_from_perf(const uint64_t *sampled, uint64_t registers[REGISTER_COUNT]);
void registers_from_ptrace(const struct user_regs_struct *stopped,
                           uint64_t registers[REGISTER_COUNT]);

// Whether a frame record can lie at `address`, if it holds that saved frame pointer.
bool frame_record_is_plausible(remote_address address, uint64_t frame_pointer);
// A return address without its signature, if it has one.
remote_address code_strip_signature(uint64_t pointer);
// How much stack the function that starts with `code` takes for locals below its frame record.
size_t code_find_locals_size(struct view code);
// How many jumps in `code`, which lies at `address`, land after `start` and before `end`.
size_t code_count_jumps(struct view code, remote_address address, remote_address start,
                        remote_address end);
