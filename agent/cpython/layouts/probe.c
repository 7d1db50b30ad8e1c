// Prints one interpreter's `struct layout`, as its own headers give it. Built by generate.py.
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_pystate.h>
#include <stddef.h>

#define SINCE(minor) (PY_MINOR_VERSION >= (minor))

#if SINCE(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if SINCE(10)
#include <internal/pycore_moduleobject.h>
#endif
#if SINCE(11)
#include <internal/pycore_code.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe.h>
#endif

#define VALUE(name, value) printf("%s %ld\n", #name, (long)(value))
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))
#define PUBLISHED(name, member) \
    printf("published:%s %zu\n", #name, offsetof(_PyRuntimeState, debug_offsets.member))
#define WORD sizeof(void *)

static void print_runtime(void)
{
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(interpreter_next, PyInterpreterState, next);
#if SINCE(12)
    FIELD(interpreter_gil, PyInterpreterState, ceval.gil);
    FIELD(interpreter_modules, PyInterpreterState, imports.modules);
#else
    FIELD(runtime_gil, _PyRuntimeState, ceval.gil);
    FIELD(interpreter_modules, PyInterpreterState, modules);
#endif
#if SINCE(11)
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
#else
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
#endif
#if SINCE(9)
    FIELD(interpreter_gc, PyInterpreterState, gc);
#else
    FIELD(runtime_gc, _PyRuntimeState, gc);
#endif
    FIELD(gc_collecting, struct _gc_runtime_state, collecting);
    VALUE(gil_size, sizeof(struct _gil_runtime_state));
    FIELD(gil_holder, struct _gil_runtime_state, last_holder);
    FIELD(gil_locked, struct _gil_runtime_state, locked);
    FIELD(gil_switches, struct _gil_runtime_state, switch_number);
    FIELD(gil_condition, struct _gil_runtime_state, cond);
    VALUE(gil_condition_size, sizeof(PyCOND_T));
}

static void print_thread(void)
{
    VALUE(thread_size, sizeof(PyThreadState));
    FIELD(thread_previous, PyThreadState, prev);
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_pthread, PyThreadState, thread_id);
#if SINCE(11)
    FIELD(thread_tid, PyThreadState, native_thread_id);
    FIELD(thread_chunk, PyThreadState, datastack_chunk);
    FIELD(thread_chunk_top, PyThreadState, datastack_top);
    FIELD(thread_exception_stack, PyThreadState, exc_info);
#else
    FIELD(thread_frame, PyThreadState, frame);
#endif
#if SINCE(10) && !SINCE(13)
    FIELD(thread_c_stack, PyThreadState, cframe);
#endif
#ifdef Py_GIL_DISABLED
    VALUE(is_free_threaded, 1);
    FIELD(thread_attachment, PyThreadState, state);
#else
    VALUE(is_free_threaded, 0);
#endif
#if SINCE(14)
    VALUE(thread_asyncio_task,
          offsetof(_PyThreadStateImpl, asyncio_running_task) - sizeof(PyThreadState));
    VALUE(thread_asyncio_tasks,
          offsetof(_PyThreadStateImpl, asyncio_tasks_head) - sizeof(PyThreadState));
#endif
}

#if SINCE(11)
static void print_frames(void)
{
    FIELD(chunk_previous, _PyStackChunk, previous);
    FIELD(chunk_size, _PyStackChunk, size);
    FIELD(chunk_frames, _PyStackChunk, data);
    FIELD(frame_size, _PyInterpreterFrame, localsplus);
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_globals, _PyInterpreterFrame, f_globals);
    FIELD(frame_owner, _PyInterpreterFrame, owner);
    VALUE(owner_frame_object, FRAME_OWNED_BY_FRAME_OBJECT);
    VALUE(owner_generator, FRAME_OWNED_BY_GENERATOR);
    FIELD(generator_state, PyGenObject, gi_frame_state);
    VALUE(generator_state_ended, FRAME_CLEARED);
    FIELD(generator_frame, PyGenObject, gi_iframe);
    FIELD(generator_exception_item, PyGenObject, gi_exc_state);
    FIELD(exception_item_previous, _PyErr_StackItem, previous_item);
#if SINCE(12)
    FIELD(frame_function, _PyInterpreterFrame, f_funcobj);
#else
    FIELD(frame_function, _PyInterpreterFrame, f_func);
#endif
#if SINCE(13)
    FIELD(thread_current_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#else
    FIELD(thread_current_frame, PyThreadState, cframe);
    FIELD(cframe_current_frame, _PyCFrame, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#endif
#if SINCE(14)
    VALUE(owner_first_shim, FRAME_OWNED_BY_INTERPRETER);
    VALUE(reference_tag_mask, 3);
    FIELD(frame_stack_pointer, _PyInterpreterFrame, stackpointer);
#else
    FIELD(frame_stack_depth, _PyInterpreterFrame, stacktop);
    VALUE(reference_tag_mask, 0);
#if SINCE(12)
    VALUE(owner_first_shim, FRAME_OWNED_BY_CSTACK);
#else
    FIELD(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#endif
#if SINCE(14) && defined Py_GIL_DISABLED
    FIELD(frame_bytecode_copy, _PyInterpreterFrame, tlbc_index);
    FIELD(code_bytecode_copies, PyCodeObject, co_tlbc);
    FIELD(bytecode_copies_entries, _PyCodeArray, entries);
#endif
}
#else
static void print_frames(void)
{
    FIELD(frame_size, PyFrameObject, f_blockstack);
    FIELD(frame_locals, PyFrameObject, f_localsplus);
    FIELD(frame_stack_base, PyFrameObject, f_valuestack);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_globals, PyFrameObject, f_globals);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    FIELD(generator_state, PyGenObject, gi_frame);
    FIELD(frame_generator, PyFrameObject, f_gen);
#if SINCE(10)
    VALUE(frame_index_step, 1);
    FIELD(frame_state, PyFrameObject, f_state);
    VALUE(frame_state_executing, FRAME_EXECUTING);
#else
    VALUE(frame_index_step, sizeof(_Py_CODEUNIT));
    FIELD(frame_state, PyFrameObject, f_executing);
    VALUE(frame_state_executing, 1);
#endif
}
#endif

static void print_code(void)
{
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
    FIELD(code_flags, PyCodeObject, co_flags);
    FIELD(code_value_stack, PyCodeObject, co_stacksize);
    FIELD(code_names, PyCodeObject, co_names);
    VALUE(method_name_shift, SINCE(12));
    VALUE(coroutine_flag, CO_COROUTINE);
    VALUE(nested_flag, CO_NESTED);
    VALUE(function_flag, CO_OPTIMIZED);
#if SINCE(11)
    FIELD(code_size, PyCodeObject, co_code_adaptive);
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_instructions, PyCodeObject, co_code_adaptive);
    FIELD(code_locals, PyCodeObject, co_nlocalsplus);
    FIELD(code_local_names, PyCodeObject, co_localsplusnames);
    FIELD(code_first_traceable, PyCodeObject, _co_firsttraceable);
#else
    VALUE(code_size, sizeof(PyCodeObject));
    FIELD(code_name, PyCodeObject, co_name);
    FIELD(code_bytecode, PyCodeObject, co_code);
    FIELD(code_local_names, PyCodeObject, co_varnames);
    FIELD(code_cell_names, PyCodeObject, co_cellvars);
    FIELD(code_free_names, PyCodeObject, co_freevars);
#endif
#if SINCE(12)
    FIELD(code_version, PyCodeObject, co_version);
#endif
#if SINCE(10)
    FIELD(code_line_table, PyCodeObject, co_linetable);
#else
    FIELD(code_line_table, PyCodeObject, co_lnotab);
#endif
    VALUE(line_format, SINCE(10) + SINCE(11));
}

static void print_text(void)
{
    union {
        PyASCIIObject object;
        uint32_t words[sizeof(PyASCIIObject) / 4];
    } kind = {.object.state.kind = 1}, compact = {.object.state.compact = 1},
      ascii = {.object.state.ascii = 1}, interned = {.object.state.interned = 3};
    size_t state = offsetof(PyASCIIObject, state) / 4;
    FIELD(text_length, PyASCIIObject, length);
    FIELD(text_state, PyASCIIObject, state);
    VALUE(text_kind_shift, __builtin_ctz(kind.words[state]));
    VALUE(text_compact_mask, compact.words[state]);
    VALUE(text_ascii_mask, ascii.words[state]);
    VALUE(text_interned_mask, interned.words[state]);
    VALUE(text_ascii_data, sizeof(PyASCIIObject));
    VALUE(text_compact_data, sizeof(PyCompactUnicodeObject));
    FIELD(text_data_pointer, PyUnicodeObject, data);
}

static void print_objects(void)
{
    FIELD(object_type, PyObject, ob_type);
    FIELD(object_length, PyVarObject, ob_size);
    FIELD(type_name, PyTypeObject, tp_name);
    FIELD(type_flags, PyTypeObject, tp_flags);
    FIELD(type_basic_size, PyTypeObject, tp_basicsize);
    FIELD(type_dict_offset, PyTypeObject, tp_dictoffset);
    FIELD(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
    FIELD(type_members, PyTypeObject, tp_members);
    FIELD(type_base, PyTypeObject, tp_base);
    FIELD(list_items, PyListObject, ob_item);
    FIELD(bytes_data, PyBytesObject, ob_sval);
    FIELD(tuple_items, PyTupleObject, ob_item);
    FIELD(float_value, PyFloatObject, ob_fval);
    FIELD(cell_value, PyCellObject, ob_ref);
    FIELD(set_mask, PySetObject, mask);
    FIELD(set_table, PySetObject, table);
    FIELD(weak_reference_object, PyWeakReference, wr_object);
    FIELD(method_self, PyMethodObject, im_self);
    FIELD(function_code, PyFunctionObject, func_code);
#if SINCE(10)
    FIELD(module_dict, PyModuleObject, md_dict);
#else
    VALUE(module_dict, sizeof(PyObject)); // in no installed header
#endif
#if SINCE(12)
    FIELD(integer_length, PyLongObject, long_value.lv_tag);
    VALUE(integer_length_shift, _PyLong_NON_SIZE_BITS);
    FIELD(integer_digits, PyLongObject, long_value.ob_digit);
#else
    FIELD(integer_length, PyVarObject, ob_size);
    VALUE(integer_length_shift, 0);
    FIELD(integer_digits, PyLongObject, ob_digit);
#endif
}

static void print_dicts(void)
{
    FIELD(dict_used, PyDictObject, ma_used);
    FIELD(dict_keys, PyDictObject, ma_keys);
    FIELD(dict_values, PyDictObject, ma_values);
#if SINCE(11)
    FIELD(values_items, PyDictValues, values);
    FIELD(keys_log2_index_size, PyDictKeysObject, dk_log2_index_bytes);
    FIELD(keys_kind, PyDictKeysObject, dk_kind);
    FIELD(keys_count, PyDictKeysObject, dk_nentries);
    FIELD(keys_indices, PyDictKeysObject, dk_indices);
    VALUE(managed_dict_flag, Py_TPFLAGS_MANAGED_DICT);
#else
    // In no installed header.
    VALUE(values_items, 0);
    VALUE(keys_capacity, 1 * WORD);
    VALUE(keys_count, 4 * WORD);
    VALUE(keys_indices, 5 * WORD);
    VALUE(managed_dict_flag, 0);
#endif
#if SINCE(13)
    VALUE(managed_dict, -MANAGED_DICT_OFFSET);
    VALUE(inline_values_flag, Py_TPFLAGS_INLINE_VALUES);
#elif SINCE(12)
    VALUE(managed_dict, 3 * WORD);
    VALUE(managed_values_tag, 1);
#elif SINCE(11)
    VALUE(managed_dict, 3 * WORD);
    VALUE(managed_values, 4 * WORD);
#endif
}

static void print_heap(void)
{
    VALUE(object_size, sizeof(PyObject));
    FIELD(type_item_size, PyTypeObject, tp_itemsize);
    FIELD(type_weak_list_offset, PyTypeObject, tp_weaklistoffset);
    FIELD(type_dict, PyTypeObject, tp_dict);
    FIELD(type_qualified_name, PyHeapTypeObject, ht_qualname);
    FIELD(list_capacity, PyListObject, allocated);
    FIELD(function_defaults, PyFunctionObject, func_defaults);
#if SINCE(12)
    VALUE(managed_header_flags, Py_TPFLAGS_PREHEADER);
#elif SINCE(11)
    VALUE(managed_header_flags, Py_TPFLAGS_MANAGED_DICT);
#else
    VALUE(managed_header_flags, 0);
#endif
#if SINCE(11)
    FIELD(frame_object_frame, PyFrameObject, f_frame);
#endif
#ifdef Py_GIL_DISABLED
    FIELD(object_count, PyObject, ob_ref_local);
    FIELD(object_shared_count, PyObject, ob_ref_shared);
    VALUE(collector_header_size, 0);
    FIELD(segment_size, mi_segment_t, segment_size);
    FIELD(segment_slice_count, mi_segment_t, segment_slices);
    FIELD(segment_slices, mi_segment_t, slices);
    VALUE(slice_size, sizeof(mi_slice_t));
    FIELD(slice_count, mi_slice_t, slice_count);
    FIELD(slice_offset, mi_slice_t, slice_offset);
    FIELD(slice_capacity, mi_slice_t, capacity);
    FIELD(slice_block_size, mi_slice_t, xblock_size);
    FIELD(slice_free, mi_slice_t, free);
    FIELD(slice_local_free, mi_slice_t, local_free);
    FIELD(slice_thread_free, mi_slice_t, xthread_free);
#else
    FIELD(object_count, PyObject, ob_refcnt);
    VALUE(collector_header_size, sizeof(PyGC_Head));
#if SINCE(12)
    VALUE(pool_size, POOL_SIZE);
#else
    VALUE(pool_size, SINCE(10) ? 16384 : 4096); // in no installed header
#endif
#endif
}

static void print_published(void)
{
#if SINCE(13)
    PUBLISHED(runtime_interpreters, runtime_state.interpreters_head);
    PUBLISHED(interpreter_next, interpreter_state.next);
    PUBLISHED(interpreter_threads, interpreter_state.threads_head);
    PUBLISHED(interpreter_modules, interpreter_state.imports_modules);
    PUBLISHED(interpreter_gil, interpreter_state.ceval_gil);
    PUBLISHED(interpreter_gc, interpreter_state.gc);
    PUBLISHED(gc_collecting, gc.collecting);
    PUBLISHED(thread_size, thread_state.size);
    PUBLISHED(thread_previous, thread_state.prev);
    PUBLISHED(thread_next, thread_state.next);
    PUBLISHED(thread_pthread, thread_state.thread_id);
    PUBLISHED(thread_tid, thread_state.native_thread_id);
    PUBLISHED(thread_chunk, thread_state.datastack_chunk);
    PUBLISHED(thread_current_frame, thread_state.current_frame);
    PUBLISHED(frame_size, interpreter_frame.localsplus);
    PUBLISHED(frame_code, interpreter_frame.executable);
    PUBLISHED(frame_previous, interpreter_frame.previous);
    PUBLISHED(frame_owner, interpreter_frame.owner);
    PUBLISHED(frame_instruction, interpreter_frame.instr_ptr);
    PUBLISHED(code_size, code_object.co_code_adaptive);
    PUBLISHED(code_instructions, code_object.co_code_adaptive);
    PUBLISHED(code_name, code_object.qualname);
    PUBLISHED(code_file, code_object.filename);
    PUBLISHED(code_first_line, code_object.firstlineno);
    PUBLISHED(code_line_table, code_object.linetable);
#endif
}

int main(void)
{
    VALUE(minor_version, PY_MINOR_VERSION);
    print_runtime();
    print_thread();
    print_frames();
    print_code();
    print_text();
    print_objects();
    print_dicts();
    print_heap();
    print_published();
    return 0;
}
