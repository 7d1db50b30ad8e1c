#include "heap/types.h"

#include "common/redact.h"
#include "common/text.h"
#include "cpython/dict.h"
#include "cpython/object.h"

#define MAX_TYPES (256 * 1024)
#define MAX_BASES 64
#define MAX_NAME_SIZE 200
#define MAX_BASIC_SIZE MIB
#define MAX_PREFIX 48
#define LOWEST_ADDRESS 0x400000 // of a program that is not position-independent
#define DEFERRED_COUNT (INT64_C(1) << 56)

// Py_TPFLAGS_*
#define HEAP_TYPE (1 << 9)
#define READY (1 << 12)
#define HAVE_GC (1 << 14)
#define TYPE_SUBCLASS (UINT64_C(1) << 31)

// A subclass has its base's form, unless that is a leaf's.
static const struct {
    const char *name;
    enum form form;
} forms[] = {
    {"str", FORM_LEAF},
    {"bytes", FORM_LEAF},
    {"int", FORM_LEAF},
    {"float", FORM_LEAF},
    {"complex", FORM_LEAF},
    {"tuple", FORM_TUPLE},
    {"list", FORM_LIST},
    {"dict", FORM_DICT},
    {"frozendict", FORM_DICT},
    {"collections.deque", FORM_DEQUE},
    {"set", FORM_SET},
    {"frozenset", FORM_SET},
    {"weakref", FORM_WEAK_REFERENCE},
    {"weakproxy", FORM_WEAK_REFERENCE},
    {"weakcallableproxy", FORM_WEAK_REFERENCE},
    {"weakref.ReferenceType", FORM_WEAK_REFERENCE},
    {"weakref.ProxyType", FORM_WEAK_REFERENCE},
    {"weakref.CallableProxyType", FORM_WEAK_REFERENCE},
    {"numpy.ndarray", FORM_ARRAY},
    {"generator", FORM_GENERATOR},
    {"coroutine", FORM_GENERATOR},
    {"async_generator", FORM_GENERATOR},
    {"frame", FORM_FRAME},
};

void heap_types_init(struct heap_types *types, const struct python *python, struct pages *pages)
{
    *types = (struct heap_types){python, .pages = pages};
    array_extend_to(&types->kinds, FIRST_OBJECT_KIND - 1);
}

void heap_types_fini(struct heap_types *types)
{
    array_fini(&types->kinds);
    array_fini(&types->all);
    intern_fini(&types->kind_keys);
    map_fini(&types->by_address);
    arena_fini(&types->arena);
}

static uint64_t field_of(const struct heap_types *types, remote_address object, int32_t offset)
{
    return pages_word(types->pages, object + offset);
}

static bool is_a_type(const struct heap_types *types, remote_address address)
{
    const struct layout *layout = &types->python->layout;
    remote_address meta = field_of(types, address, layout->object_type);
    return meta && meta % WORD == 0 && field_of(types, address, layout->type_flags) & READY &&
           field_of(types, address, layout->type_basic_size) - layout->object_size <
               MAX_BASIC_SIZE &&
           (field_of(types, meta, layout->type_flags) & (READY | TYPE_SUBCLASS)) ==
               (READY | TYPE_SUBCLASS);
}

// False unless it looks like a name.
static bool read_c_name(const struct heap_types *types, remote_address type,
                        char name[MAX_NAME_SIZE])
{
    remote_address address = field_of(types, type, types->python->layout.type_name);
    size_t in_page = MIN(PAGE_BYTES - address % PAGE_BYTES, MAX_NAME_SIZE - 1);
    memset(name, 0, MAX_NAME_SIZE);
    return memory_read(types->python->memory, address, in_page, name) &&
           (memchr(name, 0, in_page) || memory_read(types->python->memory, address + in_page,
                                                    MAX_NAME_SIZE - 1 - in_page, name + in_page)) &&
           *name > ' ';
}

// A class that Python code made has its module in its dict alone.
static void qualify(const struct heap_types *types, remote_address type, const char *c_name,
                    struct buffer *name)
{
    const struct python *python = types->python;
    struct buffer whole = {0};
    if (field_of(types, type, python->layout.type_flags) & HEAP_TYPE && !strchr(c_name, '.')) {
        remote_address dict = field_of(types, type, python->layout.type_dict);
        if (object_read_text(python, dict_find(python, dict, "__module__"), &whole))
            buffer_append_text(&whole, ".");
        if (!object_read_text(python, field_of(types, type, python->layout.type_qualified_name),
                              &whole))
            buffer_append_text(&whole, c_name);
    } else {
        buffer_append_text(&whole, c_name);
    }
    buffer_truncate(&whole, MIN(whole.size, MAX_NAME_SIZE));
    if (whole.size)
        text_make_printable((char *)whole.bytes);
    redact_name(buffer_text(&whole), name);
    buffer_fini(&whole);
}

static enum form form_of_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (text_equal(name, forms[i].name))
            return forms[i].form;
    return FORM_PLAIN;
}

static enum form find_form(const struct heap_types *types, struct heap_type *type)
{
    const struct layout *layout = &types->python->layout;
    remote_address base = type->address;
    char name[MAX_NAME_SIZE];
    type->form_size = layout->object_size;
    for (int depth = 0; depth < MAX_BASES; depth++) {
        remote_address next = field_of(types, base, layout->type_base);
        if (!next) // it is `object`
            break;
        // A class that Python code made may have any name, but not one with a dot.
        bool is_of_c =
            read_c_name(types, base, name) &&
            (!(field_of(types, base, layout->type_flags) & HEAP_TYPE) || strchr(name, '.'));
        enum form form = is_of_c ? form_of_name(name) : FORM_PLAIN;
        if (form == FORM_PLAIN) {
            base = next;
            continue;
        }
        // Where frames are objects, a generator only points to one.
        if ((form == FORM_LEAF && depth) ||
            (form == FORM_GENERATOR && layout->generator_frame == ABSENT))
            break;
        type->form_size = MIN(field_of(types, base, layout->type_basic_size), type->basic_size);
        return form;
    }
    return FORM_PLAIN;
}

static uint16_t find_kind(struct heap_types *types, const char *name, struct kind kind)
{
    struct buffer key = {0};
    kind.name = types->kinds.count < MAX_KINDS - 1024 ? name : "<other types>";
    buffer_format(&key, "%u %d %s", kind.prefix, kind.form, kind.name);
    uint32_t id = FIRST_OBJECT_KIND + intern_add_text(&types->kind_keys, buffer_text(&key));
    kind.name = id == types->kinds.count ? arena_text(&types->arena, kind.name) : NULL;
    if (kind.name)
        array_push(&types->kinds, kind);
    buffer_fini(&key);
    return id;
}

static struct heap_type *load_type(struct heap_types *types, remote_address address)
{
    const struct layout *layout = &types->python->layout;
    char c_name[MAX_NAME_SIZE];
    if (types->all.count == MAX_TYPES || !is_a_type(types, address) ||
        !read_c_name(types, address, c_name))
        return NULL;
    struct heap_type *type = ARENA_NEW(&types->arena, struct heap_type, 1);
    *type = (struct heap_type){
        address,
        .flags = field_of(types, address, layout->type_flags),
        .basic_size = MIN(field_of(types, address, layout->type_basic_size), MAX_BASIC_SIZE),
        .dict_offset = (int32_t)field_of(types, address, layout->type_dict_offset),
        .weak_list_offset = (int32_t)field_of(types, address, layout->type_weak_list_offset),
    };
    if (type->flags & HEAP_TYPE)
        type->shared_keys = field_of(types, address, layout->type_shared_keys);
    struct buffer name = {0};
    qualify(types, address, c_name, &name);
    struct kind kind = {.prefix = (type->flags & HAVE_GC ? layout->collector_header_size : 0) +
                                  (type->flags & layout->managed_header_flags ? 2 * WORD : 0),
                        .form = find_form(types, type),
                        .is_builtin = !strchr(buffer_text(&name), '.') ||
                                      text_starts_with(buffer_text(&name), "collections.")};
    type->kind = find_kind(types, buffer_text(&name), kind);
    buffer_fini(&name);
    array_push(&types->all, type);
    map_put_pointer(&types->by_address, address, type);
    return type;
}

// An object that has died has a count of 0, or a free list's pointer in its place.
uint64_t heap_count_references(const struct heap_types *types, remote_address object)
{
    const struct layout *layout = &types->python->layout;
    uint64_t word = field_of(types, object, layout->object_count);
    if (layout->object_shared_count == ABSENT) {
        uint32_t count = word;
        bool may_be_a_pointer = count >= LOWEST_ADDRESS && count < IMMORTAL && count % WORD == 0;
        return (uint16_t)(word >> 32) || may_be_a_pointer ? 0 : count;
    }
    uint32_t local = pages_field(types->pages, object + layout->object_count, sizeof local);
    int64_t count = local + ((int64_t)field_of(types, object, layout->object_shared_count) >> 2);
    return local == UINT32_MAX || count >= DEFERRED_COUNT ? IMMORTAL
           : (uint64_t)count < IMMORTAL                   ? (uint64_t)count
                                                          : 0;
}

struct heap_type *heap_type_of(struct heap_types *types, remote_address object)
{
    remote_address address = field_of(types, object, types->python->layout.object_type);
    if (address % WORD || address < LOWEST_ADDRESS || address >> 48 ||
        !heap_count_references(types, object))
        return NULL;
    struct recent_type *recent = &types->recent[address / 16 % COUNT_OF(types->recent)];
    if (recent->address != address) {
        struct heap_type *type = map_get_pointer(&types->by_address, address);
        *recent = (struct recent_type){address, type ? type : load_type(types, address)};
    }
    return recent->type;
}

struct heap_type *heap_find_object(struct heap_types *types, remote_address start, uint64_t size,
                                   remote_address *object)
{
    uint64_t header_size = types->python->layout.object_size;
    for (uint32_t prefix = 0; prefix <= MAX_PREFIX && prefix + header_size <= size; prefix += 16) {
        struct heap_type *type = heap_type_of(types, start + prefix);
        uint32_t extra = type ? prefix - types->kinds.items[type->kind].prefix : 1;
        if (extra == 0 || extra == DEBUG_HEADER_SIZE) {
            *object = start + prefix;
            return type;
        }
    }
    return NULL;
}
