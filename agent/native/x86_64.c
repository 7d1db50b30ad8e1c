#include "native/processor.h"

#include <asm/perf_regs.h>

#define PROLOGUE_SIZE 64

const uint8_t preserved_registers[] = {3, REGISTER_FRAME, 12, 13, 14, 15};

const uint64_t perf_register_mask = ((UINT64_C(2) << PERF_REG_X86_IP) - 1) | UINT64_C(0xff)
                                                                                 << PERF_REG_X86_R8;

void registers_from_perf(const uint64_t *sampled, uint64_t registers[REGISTER_COUNT])
{
    static const uint8_t numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers[numbers[i]] = sampled[i];
}

void registers_from_ptrace(const struct user_regs_struct *stopped,
                           uint64_t registers[REGISTER_COUNT])
{
    const uint64_t values[REGISTER_COUNT] = {
        stopped->rax, stopped->rdx, stopped->rcx, stopped->rbx, stopped->rsi, stopped->rdi,
        stopped->rbp, stopped->rsp, stopped->r8,  stopped->r9,  stopped->r10, stopped->r11,
        stopped->r12, stopped->r13, stopped->r14, stopped->r15, stopped->rip,
    };
    memcpy(registers, values, sizeof values);
}

// The caller may have used the register for anything.
bool frame_record_is_plausible(remote_address address, uint64_t frame_pointer)
{
    (void)frame_pointer;
    return address % 16 == 0;
}

remote_address code_strip_signature(uint64_t pointer)
{
    return pointer;
}

size_t code_find_locals_size(struct view code)
{
    enum {
        SUBTRACT_BYTE_FROM_SP = 0xec8348,
        SUBTRACT_INT_FROM_SP = 0xec8148
    };
    for (int64_t at = 0; at < PROLOGUE_SIZE; at++) {
        if (view_field(code, at, 3) == SUBTRACT_BYTE_FROM_SP)
            return view_byte(code, at + 3);
        if (view_field(code, at, 3) == SUBTRACT_INT_FROM_SP)
            return view_field(code, at + 3, 4);
    }
    return 0;
}

size_t code_count_jumps(struct view code, remote_address address, remote_address start,
                        remote_address end)
{
    enum {
        JUMP = 0xe9,
        JUMP_SIZE = 5
    };
    size_t count = 0;
    for (int64_t at = 0; at + JUMP_SIZE <= (int64_t)code.size; at++) {
        remote_address target = address + at + JUMP_SIZE + view_int(code, at + 1);
        count += code.bytes[at] == JUMP && target > start && target < end;
    }
    return count;
}
