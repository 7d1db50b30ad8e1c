// What tests of unwinding share.
#pragma once

#include "native/helper.h"

#include <ucontext.h>

// One that is never given up for being slow.
static inline struct helper *create_patient_helper(void)
{
    struct error error;
    struct helper *helper = helper_create(&error);
    if (!helper)
        abort();
    helper->patience_ns = MINUTE;
    return helper;
}

static inline void take_registers(const ucontext_t *context, struct capture *capture)
{
#if defined(__x86_64__)
    capture->registers[REGISTER_SP] = context->uc_mcontext.gregs[REG_RSP];
    capture->registers[REGISTER_PC] = context->uc_mcontext.gregs[REG_RIP];
    capture->registers[REGISTER_FRAME] = context->uc_mcontext.gregs[REG_RBP];
#else
    capture->registers[REGISTER_SP] = context->uc_mcontext.sp;
    capture->registers[REGISTER_PC] = context->uc_mcontext.regs[REGISTER_RETURN];
    capture->registers[REGISTER_FRAME] = context->uc_mcontext.regs[REGISTER_FRAME];
#endif
    capture->has_all_registers = true;
}
