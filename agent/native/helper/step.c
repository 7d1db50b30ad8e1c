// unw_step() is of little use here. Its cache knows one process and costs two system calls a frame,
// and where rules are missing it guesses, and does not say so. So libunwind is asked once for the
// state at an address, and then to apply that state each time that the address is met.
#include "native/helper/step.h"

#define MAX_READS_OF_A_STEP KIB           // an expression can loop
#define MADE_UP_STACK (UINT64_C(1) << 60) // where no library can be

static unw_save_loc_t find_place(unw_cursor_t *cursor, unsigned number)
{
    unw_save_loc_t place;
    if (unw_get_save_loc(cursor, (int)number, &place) != 0)
        place.type = UNW_SLT_NONE;
    return place;
}

// 0 if it is not saved in memory.
static remote_address find_saved(unw_cursor_t *cursor, unsigned number)
{
    unw_save_loc_t place = find_place(cursor, number);
    return place.type == UNW_SLT_MEMORY ? place.u.addr : 0;
}

static bool restore(const struct accessors *accessors, unw_cursor_t *cursor, unsigned number,
                    uint64_t *value)
{
    const struct registers *callee = accessors->registers;
    remote_address saved = find_saved(cursor, number);
    // Rules go on naming the place of a register that an epilogue has already popped.
    if (saved && saved < callee->values[REGISTER_SP]) {
        *value = callee->values[number];
        return registers_has(callee, number);
    }
    // Asked for arm64's link register, libunwind gives the program counter.
    return number == REGISTER_RETURN ? capture_read_word(accessors->capture, saved, value)
                                     : unw_get_reg(cursor, (int)number, value) == 0;
}

// A wrong rule can find a return address of 0 too, but only the root's says that it has none.
static enum step_outcome move(struct accessors *accessors, const struct rule *rule,
                              const struct registers *callee, unw_cursor_t *cursor, unw_word_t *sp)
{
    if (!(rule->state || rule->is_signal_return) ||
        !accessors_start_cursor(accessors, &rule->place, callee, MAX_READS_OF_A_STEP, cursor))
        return STEP_LOST;
    int status = rule->state ? unw_apply_reg_state(cursor, rule->state) : unw_step(cursor);
    if (status == 0 && find_place(cursor, REGISTER_RETURN).type == UNW_SLT_NONE)
        return STEP_ROOT;
    if (status >= 0)
        return unw_get_reg(cursor, UNW_REG_SP, sp) == 0 ? STEP_CALLER : STEP_LOST;
    uint64_t lacked = accessors->accesses.registers & ~callee->known;
    return lacked & REGISTER_BIT(REGISTER_FRAME)    ? STEP_LACKS_FRAME_POINTER
           : lacked & REGISTER_BIT(REGISTER_RETURN) ? STEP_LACKS_LINK_REGISTER
                                                    : STEP_LOST;
}

enum step_outcome step_take(struct accessors *accessors, const struct rule *rule,
                            const struct registers *callee, struct step *step)
{
    if (rule->shortcut.kind == SHORTCUT_ROOT) // whichever registers are known
        return STEP_ROOT;
    unw_cursor_t cursor;
    unw_word_t pc, sp;
    enum step_outcome outcome = move(accessors, rule, callee, &cursor, &sp);
    if (outcome != STEP_CALLER)
        return outcome;
    if (unw_get_reg(&cursor, UNW_REG_IP, &pc) != 0)
        return STEP_LOST;
    *step = (struct step){.frame_record = find_saved(&cursor, REGISTER_FRAME)};
    for (unsigned i = 0; i < (rule->is_signal_return ? REGISTER_COUNT : PRESERVED_COUNT); i++) {
        unsigned number = rule->is_signal_return ? i : preserved_registers[i];
        uint64_t value;
        if (restore(accessors, &cursor, number, &value))
            registers_set(&step->caller, number, value);
    }
    registers_set(&step->caller, REGISTER_SP, sp);
    registers_set(&step->caller, REGISTER_PC, code_strip_signature(pc));
    return STEP_CALLER;
}

// False unless the register is left alone, or saved near the caller's stack pointer.
static bool find_offset(unw_cursor_t *cursor, unsigned number, remote_address sp, int32_t *offset)
{
    unw_save_loc_t place = find_place(cursor, number);
    *offset = place.type == UNW_SLT_MEMORY ? (int32_t)(place.u.addr - sp) : 0;
    return *offset ? place.u.addr == sp + *offset
                   : place.type == UNW_SLT_REG && place.u.regnum == (int)number;
}

// The rule is followed on a made-up stack. If libunwind reads no expression, at most one of the two
// pointers, and only the return address, then it adds the same offsets on any stack.
static bool watch_step(struct accessors *accessors, const struct rule *rule,
                       struct shortcut *shortcut)
{
    struct registers callee = {0};
    registers_set(&callee, REGISTER_SP, MADE_UP_STACK);
    registers_set(&callee, REGISTER_FRAME, MADE_UP_STACK);
    registers_set(&callee, REGISTER_RETURN, 1);
    registers_set(&callee, REGISTER_PC, rule->place.address);
    unw_cursor_t cursor;
    unw_word_t sp;
    enum step_outcome outcome = move(accessors, rule, &callee, &cursor, &sp);
    struct accesses read = accessors->accesses;
    if (outcome != STEP_CALLER || read.library_words) {
        shortcut->kind = SHORTCUT_ROOT;
        return outcome == STEP_ROOT;
    }
    bool is_plain = rule->return_register == REGISTER_RETURN &&
                    find_offset(&cursor, REGISTER_RETURN, sp, &shortcut->return_place);
    for (size_t i = 0; i < PRESERVED_COUNT; i++)
        is_plain &=
            find_offset(&cursor, preserved_registers[i], sp, &shortcut->preserved_places[i]);
    uint64_t base = read.registers & ~(shortcut->return_place ? 0 : REGISTER_BIT(REGISTER_RETURN));
    shortcut->kind =
        base == REGISTER_BIT(REGISTER_FRAME) ? SHORTCUT_FROM_FRAME_POINTER : SHORTCUT_FROM_SP;
    shortcut->caller_sp = (int32_t)(sp - MADE_UP_STACK);
    return is_plain && sp == MADE_UP_STACK + shortcut->caller_sp &&
           read.stack_words == (shortcut->return_place != 0) &&
           (base == REGISTER_BIT(REGISTER_FRAME) || !(base & ~REGISTER_BIT(REGISTER_SP)));
}

struct shortcut step_find_shortcut(struct accessors *accessors, const struct rule *rule)
{
    struct shortcut shortcut = {.kind = SHORTCUT_NO_RULE};
    const struct capture *capture = accessors->capture;
    accessors->capture = NULL;
    bool has_one =
        !rule->is_signal_return && (!rule->state || watch_step(accessors, rule, &shortcut));
    accessors->capture = capture;
    return has_one ? shortcut : (struct shortcut){.kind = SHORTCUT_NONE};
}
