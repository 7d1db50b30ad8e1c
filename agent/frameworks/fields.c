#include "frameworks/fields.h"

#include "common/text.h"
#include "cpython/repr.h"

#define MAX_SET_SLOTS 1024
#define MAX_REMEMBERED 4096
#define MAX_TUPLE_ITEMS 8
#define HAS_REFERENCES (1 << 14) // Py_TPFLAGS_HAVE_GC

void field_cache_fini(struct field_cache *cache)
{
    map_fini(&cache->locals);
    map_fini(&cache->sets);
}

static void remember(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count > MAX_REMEMBERED)
        map_clear(map);
    map_put(map, key, value);
}

static remote_address read_local(const struct field_source *source, const char *name)
{
    uint64_t key = hash_mix(source->frame->code->fingerprint, (uintptr_t)name);
    struct map *locals = &source->cache->locals;
    if (!map_get(locals, key))
        remember(locals, key, frame_find_local(source->python, source->frame, name) + 2);
    return frame_read_local(source->python, source->frame, (int32_t)map_get(locals, key) - 2);
}

// A variable that a closure shares is in a cell.
static bool open_value(const struct python *python, remote_address address, struct object *value)
{
    if (!object_open(python, address, value))
        return false;
    if (object_has_type(value, "cell") &&
        !object_open(python, python_field(python, address, python->layout.cell_value), value))
        return false;
    return !object_has_type(value, "NoneType");
}

static remote_address find_part(const struct python *python, const struct object *whole,
                                const char *name)
{
    const struct layout *layout = &python->layout;
    remote_address code = object_has_type(whole, "function")
                              ? python_field(python, whole->address, layout->function_code)
                          : object_has_type(whole, "code") ? whole->address
                                                           : 0;
    if (code && (text_equal(name, "__name__") || text_equal(name, "co_name")))
        return python_field(python, code, layout->code_name);
    return whole->type.flags & OBJECT_DICT ? dict_find(python, whole->address, name)
                                           : object_attribute(python, whole->address, name);
}

static remote_address follow(const struct python *python, remote_address address,
                             const struct template_step *step, const struct template_step *end)
{
    for (struct object whole; step < end; step++)
        address = open_value(python, address, &whole) ? find_part(python, &whole, step->name) : 0;
    return address;
}

static remote_address search_set(const struct python *python, remote_address address,
                                 const char *key, remote_address wanted)
{
    struct object set;
    if (!object_open(python, address, &set) || !object_has_type(&set, "set"))
        return 0;
    struct view header = {set.bytes, set.size};
    remote_address slots[MAX_SET_SLOTS][2]; // a member and its hash
    size_t count = view_word(header, python->layout.set_mask) + 1;
    if (count > MAX_SET_SLOTS ||
        !memory_read(python->memory, view_word(header, python->layout.set_table),
                     count * sizeof *slots, slots))
        return 0;
    for (size_t i = 0; i < count; i++)
        if (slots[i][0] && slots[i][1] != UINT64_MAX && // which marks one that was removed
            object_attribute(python, slots[i][0], key) == wanted)
            return slots[i][0];
    return 0;
}

// The way to a set is most of the cost, so it is followed again only if the last set lacks the
// member.
static remote_address find_member(const struct field_source *source, remote_address start,
                                  const struct template_step *first,
                                  const struct template_step *last)
{
    const struct python *python = source->python;
    remote_address wanted = start && source->frame ? read_local(source, last->key) : 0;
    if (!wanted)
        return 0;
    uint64_t key = hash_mix(start, (uintptr_t)last);
    struct map *sets = &source->cache->sets;
    remote_address member = search_set(python, map_get(sets, key), last->key, wanted);
    remote_address set = member ? 0 : follow(python, start, first, last + 1);
    if (!set)
        return member;
    remember(sets, key, set);
    return search_set(python, set, last->key, wanted);
}

static bool open_field(const struct field_source *source, const struct template_field *field,
                       struct object *value)
{
    const struct python *python = source->python;
    if (!python)
        return false;
    remote_address address = field->root == FROM_GLOBAL
                                 ? global_read(python, &source->globals[field->global_number],
                                               field->module, field->name)
                                 : read_local(source, field->name);
    const struct template_step *next = field->steps, *end = next + field->step_count;
    for (const struct template_step *step = next; step < end; step++) {
        if (step->key) {
            address = find_member(source, address, next, step);
            next = step + 1;
        }
    }
    return open_value(python, follow(python, address, next, end), value);
}

static bool is_in_memory(const struct field_source *source, const struct template_field *field)
{
    return field->root == FROM_GLOBAL || (field->root == FROM_LOCAL && source->frame);
}

static bool append_outside_memory(const struct field_source *source,
                                  const struct template_field *field, struct buffer *text)
{
    const char *value = field->root == FROM_CALL ? (source->call ? source->call->name : NULL)
                        : field->root == FROM_VARIABLE
                            ? process_facts_variable(source->facts, field->name)
                            : process_facts_option(source->facts, field->name);
    if (!value)
        return false;
    value += strspn(value, "'\"");
    size_t length = strcspn(value, "'\"");
    buffer_append(text, value, length);
    return length;
}

static bool append_object(const struct python *python, const struct object *value,
                          enum text_style style, struct buffer *text)
{
    remote_address items[MAX_TUPLE_ITEMS];
    size_t count = COUNT_OF(items);
    uint64_t magnitude;
    bool is_negative = false;
    if (style == TEXT_OF_A_KEY || !object_tuple(python, value, items, &count))
        return !(style == TEXT_OF_A_LABEL &&
                 object_integer(python, value, &magnitude, &is_negative) && is_negative) &&
               repr_append(python, value, text);
    for (size_t i = 0; i < MIN(count, COUNT_OF(items)); i++) {
        buffer_append_text(text, i ? "/" : "");
        if (!object_read_text(python, items[i], text))
            return false;
    }
    return count;
}

bool fields_render(const struct field_source *source, const struct name_template *parsed,
                   enum text_style style, struct buffer *text)
{
    size_t start = text->size;
    for (size_t i = 0; i < parsed->count; i++) {
        const struct template_field *field = parsed->parts[i].field;
        struct object value;
        if (!field) {
            buffer_append_text(text, parsed->parts[i].text);
        } else if (is_in_memory(source, field)
                       ? !open_field(source, field, &value) ||
                             !append_object(source->python, &value, style, text)
                       : !append_outside_memory(source, field, text)) {
            buffer_truncate(text, start);
            return false;
        }
    }
    return parsed->count;
}

// A new object can have an old one's address, so its content counts too: that of a plain value, or
// the header of a tuple or dict.
// A string's header will not do: it changes when Python caches its hash or its UTF-8.
static uint64_t hash_object(const struct python *python, const struct object *value)
{
    const struct layout *layout = &python->layout;
    struct view bytes = {value->bytes, value->size};
    struct buffer text = {0};
    uint64_t size = 0;
    if (value->type.flags & OBJECT_TUPLE)
        size = layout->tuple_items +
               sizeof(remote_address) * MIN(view_word(bytes, layout->object_length), bytes.size);
    else if (object_has_type(value, "dict") ||
             (!repr_append(python, value, &text) && !(value->type.flags & HAS_REFERENCES)))
        size = python_field(python, value->type.address, layout->type_basic_size);
    bytes.size = MIN(bytes.size, size);
    bytes = view_from(bytes, layout->object_type); // past the count of references
    uint64_t hash =
        hash_bytes(hash_bytes(value->address, bytes.bytes, bytes.size), text.bytes, text.size);
    buffer_fini(&text);
    return hash;
}

uint64_t fields_fingerprint(const struct field_source *source, const struct name_template *parsed)
{
    uint64_t hash = 0;
    struct buffer text = {0};
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < parsed->count; i++) {
        const struct template_field *field = parsed->parts[i].field;
        struct object value;
        if (field && is_in_memory(source, field))
            hash = (is_whole = open_field(source, field, &value))
                       ? hash_mix(hash, hash_object(source->python, &value))
                       : 0;
        else if (field)
            is_whole = append_outside_memory(source, field, &text);
    }
    hash = hash_bytes(hash, text.bytes, text.size) | 1;
    buffer_fini(&text);
    return is_whole ? hash : 0;
}

remote_address fields_object(const struct field_source *source, const struct name_template *parsed)
{
    const struct template_field *field = parsed->count ? parsed->parts->field : NULL;
    struct object value;
    return field && is_in_memory(source, field) && open_field(source, field, &value) ? value.address
                                                                                     : 0;
}
