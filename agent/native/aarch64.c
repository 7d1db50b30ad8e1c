#include "native/processor.h"

#include <asm/perf_regs.h>

#define INSTRUCTION_SIZE 4
#define MAX_FRAME_SIZE MIB

const uint8_t preserved_registers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, REGISTER_FRAME};

const uint64_t perf_register_mask = (UINT64_C(2) << PERF_REG_ARM64_PC) - 1;

void registers_from_perf(const uint64_t *sampled, uint64_t registers[REGISTER_COUNT])
{
    memcpy(registers, sampled, REGISTER_COUNT * sizeof *registers);
}

void registers_from_ptrace(const struct user_regs_struct *stopped,
                           uint64_t registers[REGISTER_COUNT])
{
    memcpy(registers, stopped->regs, sizeof stopped->regs);
    registers[REGISTER_SP] = stopped->sp;
    registers[REGISTER_PC] = stopped->pc;
}

// The records form a chain up the stack.
bool frame_record_is_plausible(remote_address address, uint64_t frame_pointer)
{
    return frame_pointer > address && frame_pointer - address < MAX_FRAME_SIZE;
}

// Which bits hold a signature depends on the kernel's size of addresses, and the processor knows
// it. The hint is XPACLRI, which does nothing on a processor that cannot sign.
remote_address code_strip_signature(uint64_t pointer)
{
    register uint64_t link __asm__("x30") = pointer;
    __asm__("hint #7" : "+r"(link));
    return link;
}

// GCC puts the record below the locals. Clang puts it above, and then it has to be within reach.
size_t code_find_locals_size(struct view code)
{
    (void)code;
    return 0;
}

size_t code_count_jumps(struct view code, remote_address address, remote_address start,
                        remote_address end)
{
    enum {
        BRANCH = 0x05,
        DISTANCE_BITS = 26, // signed, in instructions
        DISTANCE_SIGN = 1 << (DISTANCE_BITS - 1)
    };
    size_t count = 0;
    for (int64_t at = 0; at + INSTRUCTION_SIZE <= (int64_t)code.size; at += INSTRUCTION_SIZE) {
        int64_t instruction = (int64_t)view_field(code, at, INSTRUCTION_SIZE);
        int64_t distance = (instruction & (DISTANCE_SIGN - 1)) - (instruction & DISTANCE_SIGN);
        remote_address target = address + at + distance * INSTRUCTION_SIZE;
        count += instruction >> DISTANCE_BITS == BRANCH && target > start && target < end;
    }
    return count;
}
