#include "heap/roots.h"

#include "common/file.h"
#include "common/text.h"
#include "cpython/dict.h"
#include "cpython/object.h"
#include "cpython/stack/stack.h"

#define HEAD_START 6 // levels by which a global's name is preferred to a local's
#define MAX_SLOTS_READ 32768
#define MAX_UNKNOWN_BYTES (256 * MIB)
#define MAX_UNKNOWN_EXTENT (16 * MIB) // more is data

struct root *roots_add(struct roots *roots, struct owners *owners, struct root root)
{
    if (!(root.id = owners_add_root(owners)))
        return NULL;
    array_push(&roots->list, root);
    return array_last(&roots->list);
}

static int by_id(const void *id, const void *root)
{
    return COMPARE(*(const uint32_t *)id, ((const struct root *)root)->id);
}

const struct root *roots_find(const struct roots *roots, uint32_t id)
{
    return bsearch(&id, roots->list.items, roots->list.count, sizeof(struct root), by_id);
}

static uint32_t follow(struct owners *owners, uint32_t parent, remote_address object)
{
    return owners_follow(owners, parent, (struct reference){object, .role = TO_AN_OBJECT});
}

static remote_address next_interpreter(const struct python *python, remote_address interpreter)
{
    return interpreter ? python_field(python, interpreter, python->layout.interpreter_next)
                       : python_field(python, python->runtime, python->layout.runtime_interpreters);
}

uint64_t roots_count_modules(struct heap *heap)
{
    const struct python *python = &heap->python;
    uint64_t count = 0;
    remote_address interpreter = 0;
    for (int i = 0; i < MAX_INTERPRETERS && (interpreter = next_interpreter(python, interpreter));
         i++)
        count += dict_size(python,
                           python_field(python, interpreter, python->layout.interpreter_modules));
    return count;
}

// The root stands for the module's dict, so that its own functions cannot come between.
static void add_module(struct roots *roots, struct owners *owners, struct dict_item module)
{
    struct heap *heap = owners->heap;
    const struct heap_type *type = heap_type_of(&heap->types, module.value);
    struct root *root = type && type->dict_offset > 0
                            ? roots_add(roots, owners, (struct root){.module_name = module.key})
                            : NULL;
    if (root) {
        root->value = heap_word(heap, module.value + type->dict_offset);
        follow(owners, root->id, root->value);
        follow(owners, root->id, module.value);
    }
}

// A module is listed when it has run, so the one that defines a name comes before those that import
// it. The script is the exception.
static void add_modules(struct roots *roots, struct owners *owners)
{
    const struct python *python = &owners->heap->python;
    dict_items modules = {0};
    remote_address interpreter = 0;
    for (int i = 0; i < MAX_INTERPRETERS && (interpreter = next_interpreter(python, interpreter));
         i++) {
        remote_address dict = python_field(python, interpreter, python->layout.interpreter_modules),
                       script = dict_find(python, dict, "__main__");
        if (!dict_read(python, dict, &modules))
            continue;
        for (int is_last = 0; is_last <= 1; is_last++)
            array_each(module, &modules)
                if ((module->value == script) == is_last)
                    add_module(roots, owners, *module);
    }
    array_fini(&modules);
}

typedef ARRAY(struct root) root_list;

static void read_frame(const struct python *python, const struct raw_frame *frame,
                       root_list *locals, root_list *temporaries)
{
    const struct layout *layout = &python->layout;
    uint64_t count = frame->code->local_count;
    if (layout->frame_stack_base != ABSENT)
        count = (python_field(python, frame->address, layout->frame_stack_base) - frame->address -
                 layout->frame_locals) /
                WORD;
    struct root root = {.code = frame->code->address,
                        .globals = python_field(python, frame->address, layout->frame_globals)};
    // Only a frame that has called another Python function says how much of its stack is in use.
    uint64_t end =
        frame->stack_depth > 0 ? (uint64_t)frame->stack_depth : count + frame->code->value_count;
    for (uint64_t slot = 0; count <= MAX_SLOTS_READ && slot < MAX(count, end) &&
                            locals->count + temporaries->count < MAX_SLOTS_READ;
         slot++) {
        root.slot = (int32_t)slot;
        root.value = frame_read_local(python, frame, root.slot);
        array_push(slot < count ? locals : temporaries, root);
    }
}

static void read_frames(const struct python *python, pid_t pid, root_list *locals,
                        root_list *temporaries)
{
    struct threads threads = {0};
    struct tids tids;
    struct code_cache codes;
    struct stack_reader *reader = NEW(struct stack_reader);
    tids_init(&tids, pid);
    code_cache_init(&codes, python);
    stack_reader_init(reader);
    // The main thread is the last, and an outer frame has a thing before those that it is passed
    // to.
    for (size_t i = threads_list(&threads, python, &tids) ? threads.states.count : 0; i-- > 0;) {
        struct stack_cache cache = {0};
        bool is_read = stack_read(reader, &codes, &threads.states.items[i], &cache, true);
        for (size_t depth = is_read ? reader->frames.count : 0; depth-- > 0;)
            if (reader->frames.items[depth].code)
                read_frame(python, &reader->frames.items[depth], locals, temporaries);
        stack_cache_fini(&cache);
    }
    stack_reader_fini(reader);
    free(reader);
    code_cache_fini(&codes);
    tids_fini(&tids);
    threads_fini(&threads);
}

static void add_slots(struct roots *roots, struct owners *owners, root_list *slots)
{
    array_each(slot, slots) {
        const struct root *root = slot->value ? roots_add(roots, owners, *slot) : NULL;
        if (root)
            follow(owners, root->id, root->value);
    }
    array_fini(slots);
}

static void add_words(struct owners *owners, uint32_t root, remote_address start,
                      remote_address end)
{
    struct heap *heap = owners->heap;
    for (remote_address page = start; (page = pages_find_resident(&heap->pages, page, end)) < end &&
                                      heap_spend(heap, PAGE_BYTES / WORD);
         page += PAGE_BYTES) {
        for (remote_address at = page; at < page + PAGE_BYTES; at += WORD) {
            uint64_t word = heap_word(heap, at);
            if (word >= PAGE_BYTES && !(word >> 48) && word % WORD == 0)
                owners_follow(owners, root, (struct reference){word, .role = TO_ANYTHING});
        }
    }
}

// A library's variables that start as zero are in memory with no file, right after the others.
static remote_address end_of_variables(const struct heap *heap, const struct area *area)
{
    array_each(unknown, &heap->unknown)
        if (unknown->start == area->end)
            return MIN(unknown->end, unknown->start + MAX_UNKNOWN_EXTENT);
    return area->end;
}

static void add_libraries(struct roots *roots, struct owners *owners)
{
    struct heap *heap = owners->heap;
    array_each(area, &heap->pages.areas) {
        if (area->kind != AREA_VARIABLES || !area->private_bytes)
            continue;
        const char *name = path_basename(area->path);
        bool is_python = area->start <= heap->python.runtime && heap->python.runtime < area->end;
        const struct root *root = roots_add(
            roots, owners,
            (struct root){.reach = WIRE__CENSUS__REACH__BY_C,
                          is_python ? "<the interpreter>"
                          : strstr(name, ".so")
                              ? arena_format(&heap->types.arena, "<C variables of %.100s>", name)
                              : "<C code>"});
        if (root)
            add_words(owners, root->id, area->start, end_of_variables(heap, area));
    }
}

// Such as threads' stacks.
static void add_unknown_memory(struct roots *roots, struct owners *owners)
{
    const struct root *root =
        roots_add(roots, owners, (struct root){.reach = WIRE__CENSUS__REACH__BY_C, "<C code>"});
    uint64_t bytes = 0;
    array_each(unknown, &owners->heap->unknown)
        if (root && unknown->end - unknown->start <= MAX_UNKNOWN_EXTENT &&
            (bytes += unknown->end - unknown->start) <= MAX_UNKNOWN_BYTES)
            add_words(owners, root->id, unknown->start, unknown->end);
}

// Only its instances may keep a class.
static void add_classes(struct owners *owners)
{
    const struct heap_types *types = &owners->heap->types;
    for (size_t i = 0; i < types->all.count; i++)
        if (types->all.items[i]->instance)
            follow(owners, types->all.items[i]->instance, types->all.items[i]->address);
    owners_spread(owners);
}

void roots_spread(struct roots *roots, struct owners *owners, pid_t pid)
{
    root_list locals = {0}, temporaries = {0};
    owners->notes_seconds = true;
    add_modules(roots, owners);
    owners_spread_surely(owners, HEAD_START);
    read_frames(&owners->heap->python, pid, &locals, &temporaries);
    add_slots(roots, owners, &locals);
    owners_spread(owners);

    owners->notes_seconds = false;
    add_slots(roots, owners, &temporaries);
    owners_spread(owners);
    add_classes(owners);
    add_libraries(roots, owners);
    owners_spread(owners);
    add_unknown_memory(roots, owners);
    owners_spread(owners);
    add_classes(owners);
}
