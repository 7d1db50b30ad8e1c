#include "native/rule.h"

#include "native/dwarf.h"

#include <stdlib.h>

#define INDEX_VERSION_AND_ENCODINGS 0x3b031b01 // as every linker writes them
#define MAX_RECORD_SIZE (256 * KIB)
#define MAX_REMEMBERED 8

enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_GNU_ARGS_SIZE = 0x2e,
    // These have an operand in their low six bits.
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

// Arithmetic is unsigned, so that a wild operand wraps.
struct machine {
    uint64_t code_factor, data_factor;
    uint8_t address_encoding;
    bool has_extras; // in each function's record

    uint64_t offset, sought; // from the function's start
    struct rule rule, initial, remembered[MAX_REMEMBERED];
    size_t remembered_count;
    struct recipe ignored; // for the registers that a call may change
};

static struct recipe *recipe_for(struct machine *machine, struct rule *rule, uint64_t number)
{
    for (size_t i = 0; i < PRESERVED_COUNT; i++)
        if (number == preserved_registers[i])
            return &rule->preserved[i];
    return number == REGISTER_PC ? &rule->return_address : &machine->ignored;
}

static struct recipe from_register(uint64_t number, uint64_t offset)
{
    return (struct recipe){RECIPE_REGISTER, .register_number = MIN(number, REGISTER_COUNT),
                           .offset = (int32_t)offset};
}

static struct recipe take_expression(struct dwarf *program, bool is_address)
{
    struct recipe recipe = {RECIPE_EXPRESSION, .is_address = is_address};
    struct view block = dwarf_take_block(program);
    if (block.size && block.size <= MAX_EXPRESSION_SIZE)
        memcpy(recipe.expression, block.bytes, recipe.expression_size = block.size);
    return recipe;
}

static uint64_t take_factored(const struct machine *machine, struct dwarf *program, bool is_signed)
{
    return machine->data_factor * (is_signed ? (uint64_t)dwarf_take_signed(program, LEB128)
                                             : dwarf_take_unsigned(program, LEB128));
}

static bool define_register(struct machine *machine, struct dwarf *program, uint8_t instruction,
                            uint64_t number)
{
    struct recipe *recipe = recipe_for(machine, &machine->rule, number);
    bool is_signed = instruction == CFA_OFFSET_EXTENDED_SF || instruction == CFA_VAL_OFFSET_SF;
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        *recipe = (struct recipe){RECIPE_FRAME, .is_address = instruction < CFA_VAL_OFFSET,
                                  .offset = (int32_t)take_factored(machine, program, is_signed)};
        return true;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        *recipe = take_expression(program, instruction == CFA_EXPRESSION);
        return true;
    case CFA_REGISTER:
        *recipe = from_register(dwarf_take_unsigned(program, LEB128), 0);
        return true;
    case CFA_RESTORE_EXTENDED:
        *recipe = *recipe_for(machine, &machine->initial, number);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        *recipe =
            (struct recipe){.kind = instruction == CFA_UNDEFINED ? RECIPE_NONE : RECIPE_UNCHANGED};
        return true;
    default:
        return false;
    }
}

static bool execute(struct machine *machine, struct dwarf *program)
{
    struct recipe *frame = &machine->rule.frame;
    uint8_t byte = dwarf_take_unsigned(program, 1), operand = byte & 0x3f;
    uint8_t instruction = byte == operand ? byte : byte - operand;
    switch (instruction) {
    case CFA_NOP:
        return true;
    case CFA_GNU_ARGS_SIZE:
        dwarf_take_unsigned(program, LEB128);
        return true;

    case CFA_ADVANCE_LOC:
        machine->offset += machine->code_factor * operand;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->offset += machine->code_factor *
                           dwarf_take_unsigned(program, 1U << (instruction - CFA_ADVANCE_LOC1));
        return true;

    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->rule;
        return true;
    case CFA_RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        machine->rule = machine->remembered[--machine->remembered_count];
        return true;

    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
        *frame = from_register(dwarf_take_unsigned(program, LEB128), 0);
        __attribute__((fallthrough));
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        frame->offset =
            (int32_t)(instruction >= CFA_DEF_CFA_SF ? take_factored(machine, program, true)
                                                    : dwarf_take_unsigned(program, LEB128));
        return true;
    case CFA_DEF_CFA_REGISTER:
        *frame = from_register(dwarf_take_unsigned(program, LEB128), frame->offset);
        return true;
    case CFA_DEF_CFA_EXPRESSION: {
        int32_t offset = frame->offset; // assembly by hand goes back to it
        *frame = take_expression(program, false);
        frame->offset = offset;
        return true;
    }

    case CFA_OFFSET:
        return define_register(machine, program, CFA_OFFSET_EXTENDED, operand);
    case CFA_RESTORE:
        return define_register(machine, program, CFA_RESTORE_EXTENDED, operand);
    default:
        return define_register(machine, program, instruction, dwarf_take_unsigned(program, LEB128));
    }
}

static bool run(struct machine *machine, struct dwarf *program)
{
    while (program->rest.size && machine->offset <= machine->sought)
        if (!execute(machine, program))
            return false;
    return !program->is_cut;
}

// What it is relative to does not matter here: the index has the only address that we need.
static uint64_t take_encoded(struct dwarf *record, uint8_t encoding)
{
    static const uint8_t sizes[8] = {8, LEB128, 2, 4, 8};
    return dwarf_take_unsigned(record, sizes[encoding % COUNT_OF(sizes)]);
}

// Each letter after a "z" announces something in a block of extras.
static bool take_extras(struct machine *machine, struct dwarf *record, struct view letters)
{
    machine->has_extras = view_byte(letters, 0) == 'z';
    if (!machine->has_extras)
        return !view_byte(letters, 0);
    struct dwarf extras = {.rest = dwarf_take_block(record)};
    for (int64_t i = 1; view_byte(letters, i); i++) {
        uint8_t letter = view_byte(letters, i);
        if (letter == 'S')
            machine->rule.is_signal_return = true;
        else if (letter == 'R')
            machine->address_encoding = dwarf_take_unsigned(&extras, 1);
        else if (letter == 'P') // this and the next are for catching exceptions
            take_encoded(&extras, dwarf_take_unsigned(&extras, 1));
        else if (letter == 'L')
            dwarf_take(&extras, 1);
        else
            return false;
    }
    return !extras.is_cut;
}

// The record that many functions share: a CIE.
static bool run_common(struct machine *machine, struct dwarf *record)
{
    uint64_t id = dwarf_take_unsigned(record, 4), version = dwarf_take_unsigned(record, 1);
    struct view letters = record->rest;
    while (dwarf_take_unsigned(record, 1))
        continue;
    machine->code_factor = dwarf_take_unsigned(record, LEB128);
    machine->data_factor = dwarf_take_signed(record, LEB128);
    return !id && (version == 1 || version == 3) && dwarf_take_unsigned(record, 1) == REGISTER_PC &&
           take_extras(machine, record, letters) && run(machine, record);
}

// The function's own record, an FDE, from after its link to the common one.
static bool run_own(struct machine *machine, struct dwarf *record)
{
    machine->initial = machine->rule;
    take_encoded(record, machine->address_encoding);
    uint64_t size = take_encoded(record, machine->address_encoding);
    machine->rule.function_end = machine->rule.function_start + size;
    if (machine->has_extras)
        dwarf_take_block(record);
    return machine->sought < size && run(machine, record);
}

// The caller frees the result. What cannot be read is an empty record.
static void *read_record(struct memory *memory, remote_address address, struct dwarf *record)
{
    uint32_t size;
    if (!memory_read(memory, address, sizeof size, &size) || size > MAX_RECORD_SIZE)
        size = 0;
    void *copy = allocate(size + 1, 1);
    bool is_read = size && memory_read(memory, address + sizeof size, size, copy);
    *record = (struct dwarf){.rest = {copy, is_read ? size : 0}};
    return copy;
}

// The index is sorted by function, and its numbers count from its own start.
struct index_entry {
    int32_t function, record;
};

static bool search_index(struct memory *memory, remote_address index, remote_address address,
                         struct index_entry *found)
{
    struct {
        uint32_t encodings, records, count;
    } header;
    if (!index || !memory_read(memory, index, sizeof header, &header) ||
        header.encodings != INDEX_VERSION_AND_ENCODINGS)
        return false;
    size_t low = 0;
    for (size_t high = header.count; low < high;) {
        size_t middle = (low + high) / 2;
        struct index_entry entry;
        if (!memory_read(memory, index + sizeof header + middle * sizeof entry, sizeof entry,
                         &entry))
            return false;
        if (index + entry.function <= address) {
            *found = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct rule rule_find(struct memory *memory, remote_address index, remote_address address)
{
    struct index_entry entry;
    if (!search_index(memory, index, address, &entry))
        return (struct rule){0};
    remote_address start = index + entry.function, own_address = index + entry.record;
    struct machine machine = {.sought = address - start, .rule.function_start = start};
    struct dwarf own, common;
    void *own_copy = read_record(memory, own_address, &own);
    void *common_copy =
        read_record(memory, own_address + 4 - dwarf_take_unsigned(&own, 4), &common);
    bool is_sound = run_common(&machine, &common) && run_own(&machine, &own);
    free(own_copy);
    free(common_copy);
    return is_sound ? machine.rule : (struct rule){0};
}
