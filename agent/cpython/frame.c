#include "cpython/frame.h"

#include "common/text.h"
#include "cpython/object.h"

#define SLOT_SIZE sizeof(remote_address)
#define MAX_UNITS_OF_A_CALL 512
#define MAX_LOCALS_SEARCHED 256

void raw_frames_swap(raw_frames *a, raw_frames *b)
{
    raw_frames held = *a;
    *a = *b;
    *b = held;
}

void raw_frames_reverse(raw_frames *frames)
{
    for (size_t i = 0; i < frames->count / 2; i++) {
        struct raw_frame *a = &frames->items[i], *b = array_last(frames) - i, held = *a;
        *a = *b;
        *b = held;
    }
}

bool raw_frames_include(const raw_frames *frames, remote_address address)
{
    array_each(frame, frames)
        if (frame->address == address)
            return true;
    return false;
}

remote_address frame_untag(const struct layout *layout, uint64_t reference)
{
    return reference &
           ~(uint64_t)(layout->reference_tag_mask == ABSENT ? 0 : layout->reference_tag_mask);
}

remote_address frame_code_address(const struct layout *layout, struct view bytes)
{
    return frame_untag(layout, view_word(bytes, layout->frame_code));
}

// Where the values in use end, from the frame's start; SIZE_MAX if the frame does not say.
static size_t end_of_values(const struct layout *layout, const struct raw_frame *frame,
                            struct view bytes)
{
    if (layout->frame_stack_pointer != ABSENT)
        return view_word(bytes, layout->frame_stack_pointer) - frame->address;
    return frame->is_executing ? SIZE_MAX
                               : layout->frame_size + (size_t)frame->stack_depth * SLOT_SIZE;
}

struct view frame_values(const struct layout *layout, const struct raw_frame *frame,
                         struct view bytes)
{
    size_t end = MIN(end_of_values(layout, frame, bytes), frame->code->frame_size);
    bytes.size = MIN(bytes.size, end);
    return view_from(bytes, layout->frame_size + frame->code->local_count * SLOT_SIZE);
}

// A call leaves its function in one of the two slots past the top of the caller's value stack.
bool frame_is_calling(const struct layout *layout, const struct raw_frame *frame, struct view bytes,
                      const struct raw_frame *callee)
{
    struct view slots = view_from(bytes, end_of_values(layout, frame, bytes));
    slots.size = MIN(slots.size, 2 * SLOT_SIZE);
    return frame_values_include(layout, slots, callee->function);
}

// It is at the top of the value stack, or from 3.15 under an empty slot.
remote_address frame_awaited(const struct layout *layout, const struct raw_frame *frame,
                             struct view bytes)
{
    struct view values = frame_values(layout, frame, bytes);
    for (size_t i = 1; i <= 2; i++) {
        remote_address object =
            frame_untag(layout, view_word(values, (int64_t)(values.size - i * sizeof object)));
        if (object > PAGE_BYTES)
            return object + layout->generator_frame;
    }
    return 0;
}

bool frame_values_include(const struct layout *layout, struct view values, remote_address object)
{
    for (int64_t at = 0; object && (size_t)at < values.size; at += sizeof object)
        if (frame_untag(layout, view_word(values, at)) == object)
            return true;
    return false;
}

static bool decode_inline(const struct python *python, struct view bytes, struct raw_frame *frame,
                          int64_t *unit)
{
    const struct layout *layout = &python->layout;
    frame->instructions =
        code_instructions(python, frame->code, view_int(bytes, layout->frame_bytecode_copy));
    *unit = (int64_t)(view_word(bytes, layout->frame_instruction) - frame->instructions) / 2;
    frame->stack_depth = view_int(bytes, layout->frame_stack_depth);
    frame->function = frame_untag(layout, view_word(bytes, layout->frame_function));
    frame->is_executing = frame->stack_depth == -1;
    frame->is_entry = view_byte(bytes, layout->frame_is_entry);

    int owner = view_byte(bytes, layout->frame_owner);
    if (owner == layout->owner_generator)
        frame->generator = frame->address - layout->generator_frame;
    return owner <= layout->owner_frame_object;
}

static void decode_heap(const struct layout *layout, struct view bytes, struct raw_frame *frame,
                        int64_t *unit)
{
    frame->instructions = frame->code->instructions;
    int32_t index = view_int(bytes, layout->frame_instruction);
    *unit = index < 0 ? index : index / layout->frame_index_step;
    frame->is_executing = view_byte(bytes, layout->frame_state) == layout->frame_state_executing;
    frame->generator = view_word(bytes, layout->frame_generator);
}

bool frame_decode(struct code_cache *codes, remote_address address, struct view bytes,
                  struct raw_frame *frame)
{
    const struct layout *layout = &codes->python->layout;
    if (bytes.size < (size_t)layout->frame_size)
        return false;
    *frame = (struct raw_frame){.address = address,
                                .previous = view_word(bytes, layout->frame_previous)};
    if (layout->owner_first_shim != ABSENT &&
        view_byte(bytes, layout->frame_owner) >= layout->owner_first_shim) {
        frame->owner = OWNER_SHIM;
        return view_byte(bytes, layout->frame_owner) <= layout->owner_first_shim + 1;
    }

    if (!(frame->code = code_cache_lookup(codes, frame_code_address(layout, bytes))))
        return false;
    int64_t unit;
    if (layout->frame_owner == ABSENT)
        decode_heap(layout, bytes, frame, &unit);
    else if (!decode_inline(codes->python, bytes, frame, &unit))
        return false;
    frame->owner = frame->generator ? OWNER_GENERATOR : OWNER_THREAD;
    frame->code->has_run_as_generator |= frame->generator != 0;
    frame->unit = (int32_t)unit;
    return unit >= -1 && unit < frame->code->unit_count;
}

bool frame_decode_ended(const struct code_cache *codes, remote_address address, struct view bytes,
                        struct raw_frame *frame)
{
    const struct layout *layout = &codes->python->layout;
    if (frame_code_address(layout, bytes) ||
        view_byte(bytes, layout->frame_owner) != layout->owner_generator)
        return false;
    *frame = (struct raw_frame){.address = address};
    array_each(code, &codes->all) {
        int64_t unit = -1;
        if ((frame->code = *code)->has_run_as_generator &&
            decode_inline(codes->python, bytes, frame, &unit) && unit >= 0 &&
            unit < frame->code->unit_count) {
            frame->owner = OWNER_GENERATOR;
            frame->unit = (int32_t)unit;
            return true;
        }
    }
    return false;
}

bool frame_is_remnant(const struct raw_frame *frame)
{
    return frame->owner == OWNER_THREAD &&
           (frame->code->has_run_as_generator ||
            text_equal(frame->code->name, "<interpreter trampoline>"));
}

bool frame_is_entry(const struct layout *layout, const struct raw_frame *frame,
                    const struct raw_frame *caller)
{
    if (layout->owner_first_shim == ABSENT)
        return layout->frame_is_entry == ABSENT || frame->is_entry;
    return !caller || frame->previous != caller->address;
}

bool frame_has_started(const struct raw_frame *frame)
{
    return frame->unit == UNKNOWN_UNIT || frame->owner == OWNER_GENERATOR ||
           frame->unit >= (int64_t)frame->code->first_traceable;
}

enum instruction_kind frame_instruction(const struct raw_frame *frame)
{
    return frame->unit < 0 ? INSTRUCTION_PLAIN
                           : frame->code->kinds[frame->unit] & ~RESUMES_GENERATORS;
}

bool frame_is_at_start(const struct raw_frame *frame)
{
    return frame->unit <= (int64_t)frame->code->first_traceable;
}

bool frame_is_at_exit(const struct raw_frame *frame)
{
    enum instruction_kind kind = frame_instruction(frame);
    return kind == INSTRUCTION_RETURN || kind == INSTRUCTION_RAISE;
}

bool frame_can_have_callee(const struct raw_frame *frame)
{
    enum instruction_kind kind = frame_instruction(frame);
    return kind == INSTRUCTION_CALL || kind == INSTRUCTION_ITERATE;
}

bool frame_is_likely_caller(const struct raw_frame *frame, const struct raw_frame *callee)
{
    bool is_plain_call =
        callee->owner == OWNER_THREAD && callee->previous == frame->address && !callee->is_entry;
    return is_plain_call ? frame_instruction(frame) == INSTRUCTION_CALL
                         : frame_can_have_callee(frame);
}

bool frame_resumes_generators(const struct raw_frame *frame)
{
    return frame->unit >= 0 && frame->code->kinds[frame->unit] & RESUMES_GENERATORS;
}

void frame_note_resumption(const struct raw_frame *frame)
{
    if (frame_can_have_callee(frame))
        frame->code->kinds[frame->unit] |= RESUMES_GENERATORS;
}

uint32_t frame_line(const struct raw_frame *frame)
{
    return frame->unit == UNKNOWN_UNIT ? frame->code->only_line
                                       : frame->code->lines[MAX(frame->unit, 0)];
}

int32_t frame_find_local(const struct python *python, const struct raw_frame *frame,
                         const char *name)
{
    // Slots are in this order. An argument that is also a cell is moved to its cell's slot.
    const struct layout *layout = &python->layout;
    const int32_t lists[] = {layout->code_local_names, layout->code_cell_names,
                             layout->code_free_names};
    int32_t found = NO_LOCAL;
    for (size_t list = 0, first = 0; list < COUNT_OF(lists); list++) {
        remote_address names[MAX_LOCALS_SEARCHED];
        size_t count = COUNT_OF(names);
        if (!object_read_tuple(python, python_field(python, frame->code->address, lists[list]),
                               names, &count) ||
            count > MAX_FRAME_SLOTS)
            break;
        size_t searched = MIN(count, COUNT_OF(names)),
               at = object_find_text(python, names, searched, name);
        found = at < searched ? (int32_t)(first + at) : found;
        first += count;
    }
    return found;
}

// Whether a later copy of the frame is of a call that has not ended. One that has keeps its locals.
static bool is_still_running(const struct layout *layout, const struct raw_frame *frame,
                             struct view bytes)
{
    struct raw_frame now = *frame;
    now.unit = (int32_t)((view_word(bytes, layout->frame_instruction) - frame->instructions) / 2);
    if (frame_code_address(layout, bytes) != frame->code->address)
        return false;
    if (layout->frame_owner == ABSENT)
        return frame->generator ||
               view_byte(bytes, layout->frame_state) == layout->frame_state_executing;
    return (uint32_t)now.unit < frame->code->unit_count && !frame_is_at_exit(&now);
}

bool frame_check_running(const struct python *python, const struct raw_frame *frame)
{
    uint8_t header[MAX_FRAME_SIZE];
    struct view bytes = {header, python->layout.frame_size};
    return memory_read(python->memory, frame->address, bytes.size, header) &&
           is_still_running(&python->layout, frame, bytes);
}

remote_address frame_read_local(const struct python *python, const struct raw_frame *frame,
                                int32_t number)
{
    const struct layout *layout = &python->layout;
    int32_t first = layout->frame_locals == ABSENT ? layout->frame_size : layout->frame_locals;
    remote_address value;
    uint8_t header[MAX_FRAME_SIZE];
    struct region regions[] = {
        {frame->address + first + number * sizeof value, sizeof value, &value},
        {frame->address, layout->frame_size, header},
    };
    bool is_there = number != NO_LOCAL && python->memory->gather(python->memory, regions, 2) == 2 &&
                    is_still_running(layout, frame, (struct view){header, layout->frame_size});
    return is_there ? frame_untag(layout, value) : 0;
}

remote_address frame_called_method(const struct python *python, const struct raw_frame *frame)
{
    // Instructions can only be told from their caches by going forwards, and a line starts with
    // one.
    const struct layout *layout = &python->layout;
    uint8_t units[MAX_UNITS_OF_A_CALL][2];
    int32_t first = frame->unit;
    if (frame->unit < 0)
        return 0;
    while (first && frame->code->lines[first - 1] == frame->code->lines[frame->unit])
        first--;
    size_t count = frame->unit - first + 1;
    if (count > COUNT_OF(units) ||
        !memory_read(python->memory, frame->instructions + first * sizeof *units,
                     count * sizeof *units, units))
        return 0;
    // The instructions that make the call have 0 for an argument, and follow the one that loads it.
    // Python 3.11 has two of those, the first with one cache.
    int argument = -1, last = -1, before_last = -1;
    for (size_t at = 0, length; at < count; at += length) {
        length = 1 + (size_t)(layout->instruction_caches[units[at][0]] - '0');
        if (length == 2 && !units[at][1] && at + length < count)
            continue;
        before_last = last;
        argument = units[at][1];
        last = layout->instruction_kinds[units[at][0]] == INSTRUCTION_CALL ? argument : -1;
    }
    remote_address names = python_field(python, frame->code->address, layout->code_names);
    size_t index = (size_t)before_last >> layout->method_name_shift;
    return !argument && before_last >= 0 &&
                   index < python_field(python, names, layout->object_length)
               ? python_field(python, names, layout->tuple_items + (int32_t)(index * sizeof names))
               : 0;
}
