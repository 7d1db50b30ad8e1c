#include "heap/paths.h"

#include "common/redact.h"
#include "common/text.h"
#include "cpython/dict.h"
#include "cpython/frame.h"
#include "cpython/object.h"

#include <ctype.h>

#define MAX_NAME_SIZE 100
#define MAX_MEMBERS 256
#define MAX_BASES 16

// PyMemberDef, which the stable ABI fixes.
enum {
    MEMBER_OFFSET = 16,
    MEMBER_SIZE = 40,
};

static bool is_a_name(const char *text, const char *punctuation)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((uint8_t)*at) && (uint8_t)*at < 0x80 && !strchr(punctuation, *at))
            return false;
    return *text && !isdigit((uint8_t)*text) && strlen(text) <= MAX_NAME_SIZE;
}

// Null unless it is a name.
static const char *read_name(const struct python *python, remote_address text,
                             const char *punctuation, struct arena *arena)
{
    struct buffer name = {0}, kept = {0};
    const char *copy = NULL;
    if (object_read_text(python, text, &name) && is_a_name(buffer_text(&name), punctuation)) {
        redact_name(buffer_text(&name), &kept);
        copy = arena_text(arena, buffer_text(&kept));
    }
    buffer_fini(&name);
    buffer_fini(&kept);
    return copy;
}

// Data can get into an object's dict too. Python interns the keys that code has named.
static const char *read_attribute(const struct python *python, remote_address key,
                                  struct arena *arena)
{
    return python_field(python, key, python->layout.text_state) & python->layout.text_interned_mask
               ? read_name(python, key, "_", arena)
               : NULL;
}

static const char *name_module(const struct python *python, remote_address name,
                               struct arena *arena)
{
    const char *text = read_name(python, name, "_.-", arena);
    return !text ? "<module>" : text_equal(text, "__mp_main__") ? "__main__" : text;
}

// Slots are in the order of these lists. A negative one counts from the end.
static const char *name_slot(const struct python *python, remote_address code, int64_t slot,
                             struct arena *arena)
{
    const struct layout *layout = &python->layout;
    const int32_t lists[] = {layout->code_local_names, layout->code_cell_names,
                             layout->code_free_names};
    remote_address names[COUNT_OF(lists)];
    int64_t counts[COUNT_OF(lists)], total = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        names[i] = python_field(python, code, lists[i]);
        total += counts[i] = (uint16_t)python_field(python, names[i], layout->object_length);
    }
    slot += slot < 0 ? total : 0;
    for (size_t i = 0; slot >= 0 && i < COUNT_OF(lists); slot -= counts[i++])
        if (slot < counts[i])
            return read_name(
                python, python_field(python, names[i], layout->tuple_items + (int32_t)slot * WORD),
                "_", arena);
    return NULL;
}

static const char *name_local(const struct python *python, remote_address code,
                              remote_address globals, int64_t slot, struct arena *arena)
{
    const char *function = read_name(python, python_field(python, code, python->layout.code_name),
                                     "_.<>", arena),
               *variable = name_slot(python, code, slot, arena);
    return arena_format(arena, "%s.%s.<locals>.%s",
                        name_module(python, dict_find(python, globals, "__name__"), arena),
                        function ? function : "<function>", variable ? variable : "<temporary>");
}

struct place place_of_root(struct owners *owners, const struct root *root, struct arena *arena)
{
    const struct python *python = &owners->heap->python;
    const char *path = root->path ? root->path
                       : root->code
                           ? name_local(python, root->code, root->globals, root->slot, arena)
                           : name_module(python, root->module_name, arena);
    return (struct place){root->id, path, STEP_PUBLIC, .root = root};
}

// Null if no member of the type is there.
static const char *name_field(struct heap *heap, const struct heap_type *type, uint64_t offset,
                              struct arena *arena)
{
    const struct python *python = &heap->python;
    if (offset == (uint64_t)python->layout.function_defaults &&
        text_equal(heap_kind(heap, type)->name, "function"))
        return "__defaults__";
    remote_address base = type->address;
    for (int depth = 0; base && depth < MAX_BASES; depth++) {
        remote_address member = python_field(python, base, python->layout.type_members), name;
        for (int i = 0; i < MAX_MEMBERS && (name = python_field(python, member, 0)); i++) {
            char text[MAX_NAME_SIZE + 1] = "";
            if (python_field(python, member, MEMBER_OFFSET) == offset &&
                memory_read(python->memory, name,
                            MIN(MAX_NAME_SIZE, PAGE_BYTES - name % PAGE_BYTES), text))
                return is_a_name(text, "_") ? arena_text(arena, text) : NULL;
            member += MEMBER_SIZE;
        }
        base = python_field(python, base, python->layout.type_base);
    }
    return NULL;
}

struct search {
    remote_address target;
    struct reference found;
};

static void match(void *context, const struct reference *reference)
{
    struct search *search = context;
    if (reference->target == search->target && !search->found.target)
        search->found = *reference;
}

static struct place step_to_attribute(struct place place, const char *name, struct arena *arena)
{
    if (!name)
        return (struct place){place.id, arena_format(arena, "%s[*]", place.path),
                              .step = STEP_ITEM};
    bool is_private = *name == '_' && !text_ends_with(name, "__");
    return (struct place){place.id, arena_format(arena, "%s.%s", place.path, name),
                          .step = is_private ? STEP_PRIVATE : STEP_PUBLIC};
}

static struct place step_to_field(struct heap *heap, struct place place,
                                  const struct heap_type *type, remote_address object,
                                  const struct reference *reference, struct arena *arena)
{
    const struct python *python = &heap->python;
    const char *type_name = heap_kind(heap, type)->name,
               *name = name_field(heap, type, reference->where, arena);
    if (text_equal(type_name, "cell"))
        return place;
    if (name && text_equal(type_name, "function") && text_equal(name, "__closure__")) {
        place.closure_code = python_field(python, object, python->layout.function_code);
        return place;
    }
    // A function that came by pickle has globals that are no module's.
    if (name && text_equal(type_name, "function") && text_equal(name, "__globals__"))
        return (struct place){
            place.id, name_module(python, dict_find(python, reference->target, "__name__"), arena),
            STEP_PUBLIC, .is_namespace = true};
    return step_to_attribute(place, name, arena);
}

struct place place_of_child(struct owners *owners, const struct place *parent, uint32_t id,
                            struct arena *arena)
{
    struct heap *heap = owners->heap;
    const struct python *python = &heap->python;
    const struct layout *layout = &python->layout;
    struct place place = {id, parent->path, .step = STEP_THROUGH};
    if (!owners_is_object(owners, id))
        return step_to_attribute(place, NULL, arena);
    struct search search = {.target = owners_object_in(owners, blocks_get(&heap->blocks, id))};
    if (parent->root) {
        place.is_namespace = parent->root->module_name && search.target == parent->root->value;
        return parent->root->path ? step_to_attribute(place, NULL, arena) : place;
    }
    if (!owners_is_object(owners, parent->id))
        return (struct place){id, parent->path, .step = STEP_ITEM};

    // A container's items have no names, and there may be millions.
    enum form form = heap->types.kinds.items[owners_kind(owners, parent->id)].form;
    struct block block = blocks_get(&heap->blocks, parent->id);
    remote_address object = owners_object_in(owners, block);
    struct reference_sink sink = {heap, match, &search, .max_sample = 1};
    if (parent->is_namespace || parent->closure_code || form == FORM_PLAIN)
        sink.max_sample = 0;
    const struct heap_type *type = references_of_object(&sink, block, object);
    const struct reference *found = &search.found;
    if (!type || !found->target)
        return step_to_attribute(place, NULL, arena);
    switch (found->place) {
    case AS_A_NAMESPACE:
        place.is_namespace = true;
        return place;
    case AS_A_VALUE:
        return step_to_attribute(
            place, parent->is_namespace ? read_attribute(python, found->where, arena) : NULL,
            arena);
    case AS_AN_ATTRIBUTE:
        return step_to_attribute(
            place,
            read_attribute(python, references_shared_key(heap, type->shared_keys, found->where),
                           arena),
            arena);
    case AS_A_FIELD:
        return step_to_field(heap, place, type, object, found, arena);
    case AS_A_LOCAL:
        place.path = name_local(
            python, frame_untag(layout, python_field(python, found->size, layout->frame_code)),
            python_field(python, found->size, layout->frame_globals), (int64_t)found->where, arena);
        place.step = STEP_PUBLIC;
        return place;
    default:
        break;
    }
    // A closure's cells are the last of its function's slots.
    int64_t slot = (int64_t)(found->where - python_field(python, object, layout->object_length));
    const char *name =
        parent->closure_code ? name_slot(python, parent->closure_code, slot, arena) : NULL;
    return name ? (struct place){id, arena_format(arena, "%s.<closure>.%s", place.path, name),
                                 .step = STEP_PUBLIC}
                : step_to_attribute(place, NULL, arena);
}
