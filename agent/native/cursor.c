#include "native/cursor.h"

#include "native/dwarf.h"

// Those that compilers, linkers and assembly by hand use in rules. None jumps, so an expression
// ends, and has no more values than bytes.
enum operation {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, // and so on by size, unsigned and signed
    OP_CONST8S = 0x0f,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST,
    OP_SHL,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
};

struct step {
    struct cursor *cursor;
    const struct rule *rule;
    remote_address frame;
};

static void set_register(struct cursor *cursor, unsigned number, uint64_t value)
{
    cursor->registers[number] = value;
    cursor->known |= 1U << number;
}

static bool is_known(const struct cursor *cursor, unsigned number)
{
    return number < REGISTER_COUNT && cursor->known >> number & 1;
}

void cursor_init(struct cursor *cursor, const struct capture *capture, struct libraries *libraries)
{
    *cursor = (struct cursor){.capture = capture, .libraries = libraries};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (capture->has_all_registers || number == REGISTER_SP || number == REGISTER_PC)
            set_register(cursor, number, capture->registers[number]);
}

static bool read_stack(const struct cursor *cursor, remote_address address, uint64_t *word)
{
    struct view copy = capture_view(cursor->capture, address, address + sizeof *word);
    *word = view_word(copy, 0);
    return copy.size == sizeof *word;
}

// The kernel does not tell a blocked thread's frame pointer. It points at a saved one and a return
// address, which lie above the function's locals and the few registers that it has saved.
static void deduce_frame_pointer(struct cursor *cursor, remote_address function)
{
    uint8_t code[80];
    if (!memory_read(cursor->libraries->memory, function, sizeof code, code))
        return;
    remote_address lowest =
        cursor->registers[REGISTER_SP] + code_find_locals_size((struct view){code, sizeof code});
    for (remote_address at = lowest; at < lowest + PRESERVED_COUNT * sizeof at; at += sizeof at) {
        remote_address caller;
        if (at % 16 == 0 && read_stack(cursor, at + sizeof at, &caller) &&
            libraries_find(cursor->libraries, caller)) {
            set_register(cursor, REGISTER_FRAME, at);
            return;
        }
    }
}

static bool add_to_register(const struct step *step, unsigned number, int64_t offset, uint64_t *sum)
{
    if (number == REGISTER_FRAME && !is_known(step->cursor, number))
        deduce_frame_pointer(step->cursor, step->rule->function_start);
    if (!is_known(step->cursor, number))
        return false;
    *sum = step->cursor->registers[number] + offset;
    return true;
}

static bool combine(uint8_t operation, uint64_t *left, uint64_t right)
{
    switch (operation) {
    case OP_AND:
        *left &= right;
        return true;
    case OP_MINUS:
        *left -= right;
        return true;
    case OP_MUL:
        *left *= right;
        return true;
    case OP_PLUS:
        *left += right;
        return true;
    case OP_SHL:
        *left = right < 64 ? *left << right : 0;
        return true;
    case OP_GE:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

static bool evaluate(const struct step *step, const struct recipe *recipe, uint64_t *result)
{
    struct dwarf code = {.rest = {recipe->expression, recipe->expression_size}};
    uint64_t values[MAX_EXPRESSION_SIZE + 1] = {step->frame}, *top = values;
    bool is_sound = code.rest.size;
    while (is_sound && code.rest.size) {
        uint8_t operation = dwarf_take_unsigned(&code, 1);
        if (operation >= OP_LIT0 && operation <= OP_LIT31) {
            *++top = operation - OP_LIT0;
        } else if (operation >= OP_CONST1U && operation <= OP_CONST8S) {
            size_t size = 1U << (operation - OP_CONST1U) / 2;
            *++top = operation % 2 ? (uint64_t)dwarf_take_signed(&code, size)
                                   : dwarf_take_unsigned(&code, size);
        } else if (operation >= OP_BREG0 && operation <= OP_BREG31) {
            is_sound = add_to_register(step, operation - OP_BREG0, dwarf_take_signed(&code, LEB128),
                                       ++top);
        } else if (operation == OP_PLUS_UCONST) {
            *top += dwarf_take_unsigned(&code, LEB128);
        } else if (operation == OP_DEREF) {
            is_sound = read_stack(step->cursor, *top, top);
        } else {
            is_sound = top > values && combine(operation, top - 1, *top);
            top -= is_sound;
        }
    }
    *result = *top;
    return is_sound && !code.is_cut;
}

// To the value, or to its address.
static bool follow(const struct step *step, const struct recipe *recipe, uint64_t *result)
{
    switch (recipe->kind) {
    case RECIPE_FRAME:
        *result = step->frame + recipe->offset;
        return true;
    case RECIPE_REGISTER:
        return add_to_register(step, recipe->register_number, recipe->offset, result);
    case RECIPE_EXPRESSION:
        return evaluate(step, recipe, result);
    default:
        return false;
    }
}

static void restore(const struct step *step, const struct recipe *recipe, unsigned number,
                    struct cursor *caller)
{
    const struct cursor *cursor = step->cursor;
    uint64_t value = 0;
    bool is_found = follow(step, recipe, &value);
    // Rules go on naming the place of a register that an epilogue has already popped.
    bool is_popped = is_found && recipe->is_address && value < cursor->registers[REGISTER_SP];
    if (recipe->kind == RECIPE_UNCHANGED || is_popped) {
        if (is_known(cursor, number) && number != REGISTER_PC)
            set_register(caller, number, cursor->registers[number]);
    } else if (is_found && (!recipe->is_address || read_stack(cursor, value, &value))) {
        set_register(caller, number, value);
    }
}

enum step_outcome cursor_step(struct cursor *cursor, const struct rule *rule)
{
    // A wrong rule can find a return address of 0 too, but only the root's says that it has none.
    if (rule->return_address.kind == RECIPE_NONE)
        return STEP_ROOT;
    struct step step = {.cursor = cursor, .rule = rule};
    if (!follow(&step, &rule->frame, &step.frame) || step.frame <= cursor->registers[REGISTER_SP])
        return STEP_LOST;

    struct cursor caller = {cursor->capture, cursor->libraries,
                            .is_after_call = !rule->is_signal_return};
    set_register(&caller, REGISTER_SP, step.frame);
    restore(&step, &rule->return_address, REGISTER_PC, &caller);
    for (size_t i = 0; i < PRESERVED_COUNT; i++)
        restore(&step, &rule->preserved[i], preserved_registers[i], &caller);
    *cursor = caller;
    return is_known(cursor, REGISTER_PC) ? STEP_CALLER : STEP_LOST;
}
