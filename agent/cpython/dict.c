#include "cpython/dict.h"

#include "common/map.h"
#include "cpython/object.h"

#define WORD 8
#define MAX_SLOTS 64
#define MAX_BASES 8
#define TYPE_START_SIZE 384 // holds the fields of a type that say where its instances keep things
#define MAX_NAME_SIZE 65
#define MEMBER_IS_AN_OBJECT 16 // Py_T_OBJECT_EX

#define GENERAL_KEYS 0 // the one kind whose entries hold a hash

static uint64_t index_size(const struct layout *layout, struct view keys)
{
    if (layout->keys_log2_index_size != ABSENT)
        return UINT64_C(1) << (view_byte(keys, layout->keys_log2_index_size) & 63);
    uint64_t capacity = view_word(keys, layout->keys_capacity);
    return capacity * (capacity <= 0xff ? 1 : capacity <= 0xffff ? 2 : 4);
}

// Instances of one class share their keys, and keep the `values` apart.
static bool read_entries(const struct python *python, remote_address keys, remote_address values,
                         dict_items *items)
{
    const struct layout *layout = &python->layout;
    uint8_t copy[64];
    struct view header = {copy, layout->keys_indices};
    items->count = 0;
    if (!memory_read(python->memory, keys, header.size, copy))
        return false;

    size_t count = MIN(view_word(header, layout->keys_count), MAX_DICT_ENTRIES);
    size_t stride = view_byte(header, layout->keys_kind) == GENERAL_KEYS ? 3 : 2;
    remote_address *entries = allocate(count * (stride + 1), WORD);
    remote_address *apart = entries + count * stride;
    struct region regions[] = {
        {keys + header.size + index_size(layout, header), count * stride * WORD, entries},
        {values + layout->values_items, values ? count * WORD : 0, apart},
    };
    bool whole = python->memory->gather(python->memory, regions, 2) == 2;
    for (size_t i = 0; whole && i < count; i++) {
        const remote_address *end = entries + (i + 1) * stride;
        struct dict_item item = {end[-2], end[-1], regions[0].address + (end - 1 - entries) * WORD,
                                 stride == 3 ? end[-3] : 0};
        if (values)
            item = (struct dict_item){item.key, apart[i], regions[1].address + i * WORD, item.hash};
        if (item.key && item.value)
            array_push(items, item);
    }
    free(entries);
    return whole;
}

bool dict_read(const struct python *python, remote_address dict, dict_items *items)
{
    struct object object;
    if (!object_open(python, dict, &object) || !(object.type.flags & OBJECT_DICT))
        return false;
    struct view header = {object.bytes, object.size};
    return read_entries(python, view_word(header, python->layout.dict_keys),
                        view_word(header, python->layout.dict_values), items);
}

uint64_t dict_size(const struct python *python, remote_address dict)
{
    return python_field(python, dict, python->layout.dict_used);
}

// A name is mostly one object wherever it is used, so where it was last found is tried first.
// Comparing it with every key would take a copy of each.
static remote_address *find_hint(const struct python *python, const char *name, bool is_slot)
{
    struct object_cache *cache = python->objects;
    return cache ? &cache->names[hash_bytes(is_slot, name, strlen(name)) % COUNT_OF(cache->names)]
                 : NULL;
}

static struct dict_item take_match(const struct python *python, dict_items *items, const char *name)
{
    struct dict_item match = {0};
    remote_address *hint = find_hint(python, name, false);
    array_each(item, items)
        if (hint && item->key == *hint && object_find_text(python, hint, 1, name) == 0)
            match = *item;

    for (size_t first = 0; first < items->count && !match.value; first += MAX_TEXTS_COMPARED) {
        remote_address keys[MAX_TEXTS_COMPARED];
        size_t count = MIN(items->count - first, MAX_TEXTS_COMPARED);
        for (size_t i = 0; i < count; i++)
            keys[i] = items->items[first + i].key;
        size_t at = object_find_text(python, keys, count, name);
        match = at < count ? items->items[first + at] : match;
    }
    if (hint && match.key)
        *hint = match.key;
    array_fini(items);
    return match;
}

static struct dict_item find_item(const struct python *python, remote_address dict,
                                  const char *name)
{
    dict_items items = {0};
    return dict_read(python, dict, &items) ? take_match(python, &items, name)
                                           : (struct dict_item){0};
}

remote_address dict_find(const struct python *python, remote_address dict, const char *name)
{
    return find_item(python, dict, name).value;
}

static remote_address find_in_instance(const struct python *python, remote_address object,
                                       remote_address type, struct view copy, const char *name)
{
    const struct layout *layout = &python->layout;
    uint64_t flags = view_word(copy, layout->type_flags);
    if (!(flags & layout->managed_dict_flag)) {
        int32_t offset = view_int(copy, layout->type_dict_offset);
        return offset > 0 ? dict_find(python, python_field(python, object, offset), name) : 0;
    }

    // Until something asks for its __dict__, an instance has only an array of values.
    remote_address dict = memory_word(python->memory, object - layout->managed_dict), values = 0;
    if (layout->managed_values_tag != ABSENT && dict & layout->managed_values_tag)
        values = dict + layout->managed_values_tag;
    else if (dict)
        return dict_find(python, dict, name);
    else if (layout->managed_values != ABSENT)
        values = memory_word(python->memory, object - layout->managed_values);
    else if (layout->inline_values_flag != ABSENT && flags & layout->inline_values_flag)
        values = object + view_word(copy, layout->type_basic_size);

    dict_items items = {0};
    remote_address keys = python_field(python, type, layout->type_shared_keys);
    return values && read_entries(python, keys, values, &items)
               ? take_match(python, &items, name).value
               : 0;
}

// PyMemberDef, which the stable ABI fixes.
struct member {
    remote_address name;
    int32_t kind;
    int64_t offset;
    int32_t flags;
    remote_address description;
};

static const struct member *find_member(const struct python *python, const struct member *members,
                                        size_t count, const char *name)
{
    char names[MAX_SLOTS][MAX_NAME_SIZE];
    struct region regions[MAX_SLOTS];
    size_t size = MIN(strlen(name) + 1, MAX_NAME_SIZE);
    for (size_t i = 0; i < count; i++)
        regions[i] = (struct region){members[i].name, size, names[i]};
    count = python->memory->gather(python->memory, regions, count);
    for (size_t i = 0; i < count; i++)
        if (members[i].kind == MEMBER_IS_AN_OBJECT && memcmp(names[i], name, size) == 0)
            return &members[i];
    return NULL;
}

// Where instances of this very class keep a name of its __slots__; 0 if it has no such name.
static int64_t find_slot(const struct python *python, struct view type, const char *name)
{
    struct member members[MAX_SLOTS];
    size_t count = MIN(view_word(type, python->layout.object_length), MAX_SLOTS);
    if (!count || !memory_read(python->memory, view_word(type, python->layout.type_members),
                               count * sizeof *members, members))
        return 0;
    remote_address *hint = find_hint(python, name, true);
    for (size_t i = 0; hint && i < count; i++)
        if (members[i].name == *hint && find_member(python, &members[i], 1, name))
            return members[i].offset;
    const struct member *member = find_member(python, members, count, name);
    if (hint && member)
        *hint = member->name;
    return member ? member->offset : 0;
}

remote_address object_attribute(const struct python *python, remote_address object,
                                const char *name)
{
    remote_address type = python_field(python, object, python->layout.object_type);
    for (int depth = 0; type && depth < MAX_BASES; depth++) {
        uint8_t bytes[TYPE_START_SIZE];
        struct view copy = {bytes, sizeof bytes};
        if (!memory_read(python->memory, type, sizeof bytes, bytes))
            return 0;
        remote_address value = depth ? 0 : find_in_instance(python, object, type, copy, name);
        if (value)
            return value;
        int64_t offset = find_slot(python, copy, name);
        if (offset)
            return memory_word(python->memory, object + offset);
        type = view_word(copy, python->layout.type_base);
    }
    return 0;
}

// The oldest, so the last.
static remote_address main_interpreter(const struct python *python)
{
    remote_address found =
        python_field(python, python->runtime, python->layout.runtime_interpreters);
    for (int i = 0; i < MAX_INTERPRETERS; i++) {
        remote_address next = python_field(python, found, python->layout.interpreter_next);
        if (!next)
            break;
        found = next;
    }
    return found;
}

remote_address global_find(const struct python *python, struct global_search *search,
                           const char *module, const char *name)
{
    if (search->found)
        return search->found;
    const struct layout *layout = &python->layout;
    remote_address modules =
        python_field(python, main_interpreter(python), layout->interpreter_modules);
    uint64_t count = dict_size(python, modules);
    if (count == search->modules_seen)
        return 0;
    remote_address object = dict_find(python, modules, module);
    // A module is listed before it has run, so one without the name deserves another look.
    if (!object)
        search->modules_seen = count;
    search->globals = python_field(python, object, layout->module_dict);
    search->keys = python_field(python, search->globals, layout->dict_keys);
    struct dict_item item = find_item(python, search->globals, name);
    search->slot = item.slot;
    return search->found = item.value;
}

remote_address global_read(const struct python *python, struct global_search *search,
                           const char *module, const char *name)
{
    remote_address keys = 0, value = 0;
    struct region regions[] = {{search->globals + python->layout.dict_keys, WORD, &keys},
                               {search->slot, WORD, &value}};
    // A dict that grows moves its entries.
    if (search->found && python->memory->gather(python->memory, regions, 2) == 2 &&
        keys == search->keys)
        return value;
    if (search->found)
        *search = (struct global_search){0};
    return global_find(python, search, module, name);
}
