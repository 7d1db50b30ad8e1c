// Where CPython keeps things, as data. layouts/generate.py measures these against each version's
// headers. A field is a byte offset unless its comment says otherwise, and ABSENT where a version
// has no such thing, which is how the code tells versions apart.
#pragma once

#include "os/memory.h"

#define ABSENT (-1)

// Bounds on the structs that are copied whole.
#define MAX_THREAD_SIZE 2048
#define MAX_FRAME_SIZE 256 // without the locals
#define MAX_CODE_SIZE 512

enum line_format {
    LINES_LNOTAB,
    LINES_RANGES,
    LINES_LOCATIONS
};

// What an instruction can do, as a character in `instruction_kinds`.
enum instruction_kind {
    INSTRUCTION_PLAIN = '.',   // runs no other code, finalizers and signal handlers aside
    INSTRUCTION_CALL = 'c',    // may run any code
    INSTRUCTION_ITERATE = 'i', // the same, usually by resuming a generator
    INSTRUCTION_DEFINE = 'f',  // a plain one that makes a function or a generator expression
    INSTRUCTION_RETURN = 'r',
    INSTRUCTION_RAISE = 'x',
    INSTRUCTION_OPAQUE = '!', // stands in for another, whose length we cannot know
};

// A field that the interpreter reports in its _Py_DebugOffsets.
struct published_field {
    uint16_t ours;   // in struct layout
    uint16_t theirs; // in _PyRuntime
};

struct layout {
    int32_t minor_version, is_free_threaded;

    int32_t runtime_interpreters, runtime_gil, runtime_gc;
    int32_t interpreter_next, interpreter_threads, interpreter_modules;
    int32_t interpreter_gil; // a pointer
    int32_t interpreter_gc, gc_collecting;
    int32_t gil_size, gil_holder, gil_locked, gil_switches, gil_condition, gil_condition_size;

    int32_t thread_size, thread_previous, thread_next, thread_pthread, thread_tid;
    int32_t thread_frame; // of an interpreter whose frames are all heap objects
    int32_t thread_chunk, thread_chunk_top, thread_exception_stack;
    int32_t thread_current_frame, cframe_current_frame; // the first points to the second, if any
    int32_t thread_c_stack;                             // points into it while the state is in use
    int32_t thread_attachment; // 1 while a free-threaded thread may run Python
    int32_t thread_asyncio_task,
        thread_asyncio_tasks; // past `thread_size`; the second a list's head

    int32_t chunk_previous, chunk_size, chunk_frames;
    int32_t frame_size;   // without the locals
    int32_t frame_locals; // if they do not follow at once
    int32_t frame_code, frame_previous, frame_owner, frame_stack_depth, frame_bytecode_copy;
    int32_t frame_globals, frame_function, frame_stack_pointer, frame_stack_base;
    int32_t frame_is_entry;    // called from C, where no shim says so
    int32_t frame_instruction; // a pointer, or on the heap an index...
    int32_t frame_index_step;  // ...that grows by this much for each code unit
    int32_t frame_generator, frame_state, frame_state_executing; // on the heap; the last is a value
    int32_t owner_generator, owner_frame_object, owner_first_shim; // values
    int32_t reference_tag_mask;
    int32_t generator_state,
        generator_state_ended; // the second is a value, or else it has a frame object
    int32_t generator_frame, generator_exception_item, exception_item_previous;

    int32_t code_size, code_name, code_file, code_first_line, code_flags, code_line_table;
    int32_t code_bytecode; // a bytes object, where the instructions are not inline...
    int32_t code_instructions;
    int32_t code_locals, code_value_stack, code_first_traceable, code_version;
    int32_t code_local_names, code_names;
    int32_t method_name_shift; // a value: of the argument that chooses a method among those names
    int32_t code_cell_names, code_free_names; // where they are not among the local names
    int32_t code_bytecode_copies, bytecode_copies_entries;
    int32_t line_format, coroutine_flag, function_flag, nested_flag; // values

    int32_t object_type, object_length, type_name, type_flags, type_basic_size, type_dict_offset;
    int32_t type_shared_keys, type_members, type_base;
    int32_t managed_dict_flag, inline_values_flag; // values
    int32_t managed_dict, managed_values;          // bytes before the object
    int32_t managed_values_tag;                    // marks values in the place of the dict
    int32_t module_dict, bytes_data, tuple_items, list_items, float_value, cell_value,
        function_code, method_self;
    int32_t set_mask, set_table, weak_reference_object;
    int32_t integer_length, integer_length_shift, integer_digits;
    int32_t text_length, text_state, text_kind_shift, text_compact_mask, text_ascii_mask;
    int32_t text_ascii_data, text_compact_data, text_data_pointer;
    int32_t dict_used, dict_keys, dict_values, values_items;
    int32_t keys_capacity, keys_log2_index_size, keys_kind, keys_count, keys_indices;

    // Only for a census of the heap.
    int32_t object_size, object_count, object_shared_count; // the last if it is free-threaded
    int32_t collector_header_size, managed_header_flags, pool_size; // values
    int32_t type_item_size, type_weak_list_offset, type_dict, type_qualified_name;
    int32_t list_capacity, function_defaults, frame_object_frame, text_interned_mask;
    int32_t segment_size, segment_slice_count, segment_slices; // mimalloc's
    int32_t slice_size, slice_count, slice_offset, slice_capacity, slice_block_size;
    int32_t slice_free, slice_local_free, slice_thread_free;

    const char *instruction_kinds;  // one for each opcode
    const char *instruction_caches; // a digit for each: the code units that follow it
    struct published_field published[32];
};

// `version` is a PY_VERSION_HEX. Fails, naming the version, unless we know its layout.
MUST_CHECK bool layout_select(struct memory *memory, remote_address runtime, uint32_t version,
                              struct layout *layout, struct error *error);

// The version that a runtime states in its debug offsets, or 0 if it has none.
uint32_t layout_published_version(struct memory *memory, remote_address runtime);

struct version_text {
    char text[24];
};
struct version_text version_format(uint32_t version, bool is_free_threaded);
