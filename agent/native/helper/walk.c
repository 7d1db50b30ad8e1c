// Of a blocked thread, the kernel tells only the stack pointer and the program counter. What else a
// rule needs is deduced from a frame record: a saved frame pointer, with a return address above it.
#include "native/helper/walk.h"

#define PROLOGUE_WORDS 10

struct frame_record {
    uint64_t frame_pointer, return_address;
};

struct walker {
    struct rules *rules;
    const struct capture *capture;
    struct walk *walk;
    struct registers registers;
    bool is_after_call; // so the program counter can be past the end of its function
};

static void add_frame(struct walker *walker, remote_address address, const struct rule *rule)
{
    struct walked_frame *frame = &walker->walk->frames[walker->walk->count++];
    *frame = (struct walked_frame){address, .sp = walker->registers.values[REGISTER_SP]};
    if (rule) {
        frame->function_start = rule->function_start;
        frame->function_end = rule->function_end;
        frame->shortcut = rule->shortcut;
    }
    for (size_t i = 0; i < PRESERVED_COUNT; i++)
        frame->preserved[i] = walker->registers.values[preserved_registers[i]];
}

static size_t find_locals_size(struct walker *walker, const struct rule *rule)
{
    uint64_t code[PROLOGUE_WORDS];
    size_t size = 0;
    while (size < sizeof code &&
           accessors_read_library(&walker->rules->accessors, &rule->place,
                                  rule->function_start + size, &code[size / sizeof *code]))
        size += sizeof *code;
    return code_find_locals_size((struct view){(const uint8_t *)code, size});
}

// The address of the first record above the function's locals, or 0.
static remote_address find_record(struct walker *walker, const struct rule *rule,
                                  struct frame_record *record)
{
    remote_address lowest = walker->registers.values[REGISTER_SP] + find_locals_size(walker, rule);
    for (remote_address at = lowest; at < lowest + FRAME_RECORD_REACH * sizeof at;
         at += sizeof at) {
        if (!capture_read_word(walker->capture, at, &record->frame_pointer) ||
            !capture_read_word(walker->capture, at + sizeof at, &record->return_address))
            continue;
        record->return_address = code_strip_signature(record->return_address);
        if (frame_record_is_plausible(at, record->frame_pointer) &&
            rules_find(walker->rules, record->return_address - 1))
            return at;
    }
    return 0;
}

// A leaf on arm64 has its return address only in a register. The nearest record is then its
// caller's, and leads to the next caller up. That one's stack pointer is wherever its rule would
// find its own record.
static enum step_outcome skip_caller(struct walker *walker, const struct rule *rule,
                                     struct step *step)
{
    struct frame_record record;
    remote_address at = find_record(walker, rule, &record), least_sp = at + sizeof record;
    const struct rule *next = at ? rules_find(walker->rules, record.return_address - 1) : NULL;
    if (!next || walker->walk->count == MAX_NATIVE_FRAMES)
        return STEP_LOST;
    struct registers registers = {0};
    registers_set(&registers, REGISTER_PC, record.return_address);
    registers_set(&registers, REGISTER_FRAME, record.frame_pointer);
    registers_set(&registers, REGISTER_SP, least_sp);
    if (step_take(&walker->rules->accessors, next, &registers, step) != STEP_CALLER ||
        !step->frame_record || step->frame_record > record.frame_pointer)
        return STEP_LOST;
    registers_set(&registers, REGISTER_SP, least_sp + record.frame_pointer - step->frame_record);
    step->caller = registers;
    add_frame(walker, UNKNOWN_CALLER, NULL);
    return STEP_CALLER;
}

static enum step_outcome follow(struct walker *walker, const struct rule *rule, struct step *step)
{
    enum step_outcome outcome =
        step_take(&walker->rules->accessors, rule, &walker->registers, step);
    if (outcome == STEP_LACKS_LINK_REGISTER && walker->walk->count == 1)
        return skip_caller(walker, rule, step);
    struct frame_record record;
    remote_address at =
        outcome == STEP_LACKS_FRAME_POINTER ? find_record(walker, rule, &record) : 0;
    if (!at)
        return outcome;
    registers_set(&walker->registers, REGISTER_FRAME, at);
    return step_take(&walker->rules->accessors, rule, &walker->registers, step);
}

static enum step_outcome go_to_caller(struct walker *walker)
{
    remote_address address = walker->registers.values[REGISTER_PC] - walker->is_after_call;
    const struct rule *rule = rules_find(walker->rules, address);
    add_frame(walker, rule || address != UNKNOWN_CALLER ? address : 0, rule);
    struct step step;
    enum step_outcome outcome = rule ? follow(walker, rule, &step) : STEP_LOST;
    if (outcome != STEP_CALLER)
        return outcome;
    // Only a function that has made no call can do without stack.
    if (step.caller.values[REGISTER_SP] <
        walker->registers.values[REGISTER_SP] + walker->is_after_call)
        return STEP_LOST;
    walker->registers = step.caller;
    walker->is_after_call = !rule->is_signal_return;
    return STEP_CALLER;
}

void walk_stack(struct rules *rules, const struct capture *capture, struct walk *walk)
{
    struct walker walker = {rules, capture, walk, .is_after_call = false};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (capture->has_all_registers || number == REGISTER_SP || number == REGISTER_PC)
            registers_set(&walker.registers, number, capture->registers[number]);

    enum step_outcome outcome = STEP_CALLER;
    for (walk->count = 0; outcome == STEP_CALLER && walk->count < MAX_NATIVE_FRAMES;)
        outcome = go_to_caller(&walker);
    walk->is_whole = outcome == STEP_ROOT;
}
