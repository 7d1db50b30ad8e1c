#include "cpython/object.h"

#include "common/text.h"

#include <assert.h>

#define DIGIT_BITS 30
#define SIGN_MASK 3 // of a length that is shifted
#define SIGN_NEGATIVE 2
#define MAX_HEADER_SIZE 128
#define HEAP_TYPE (1 << 9)

static const char *const builtin_names[] = {"NoneType",  "bool", "bytes", "cell",     "code",
                                            "coroutine", "dict", "float", "function", "generator",
                                            "int",       "list", "set",   "str",      "tuple"};
static_assert(COUNT_OF(builtin_names) <= COUNT_OF((struct object_cache){0}.types),
              "each has a place");

static struct builtin_type find_type(const struct python *python, remote_address address)
{
    for (size_t i = 0; python->objects && i < COUNT_OF(builtin_names); i++)
        if (python->objects->types[i].address == address)
            return python->objects->types[i];

    struct builtin_type type = {address, python_field(python, address, python->layout.type_flags),
                                NULL};
    char name[sizeof "coroutine"];
    if (!type.flags || type.flags & HEAP_TYPE ||
        !memory_read(python->memory, python_field(python, address, python->layout.type_name),
                     sizeof name, name))
        return type;
    for (size_t i = 0; i < COUNT_OF(builtin_names); i++) {
        if (strncmp(name, builtin_names[i], sizeof name) != 0)
            continue;
        type.name = builtin_names[i];
        if (python->objects)
            python->objects->types[i] = type;
    }
    return type;
}

static struct view view_of(const struct object *object)
{
    return (struct view){object->bytes, object->size};
}

bool object_open(const struct python *python, remote_address address, struct object *object)
{
    // The next page may not be mapped.
    size_t in_page = PAGE_BYTES - address % PAGE_BYTES;
    struct region parts[] = {{address, MIN(sizeof object->bytes, in_page), object->bytes}, {0}};
    parts[1] = (struct region){address + parts->size, sizeof object->bytes - parts->size,
                               object->bytes + parts->size};
    size_t count = address ? python->memory->gather(python->memory, parts, 2) : 0;
    if (!count)
        return false;
    object->address = address;
    object->size = count == 2 ? sizeof object->bytes : parts->size;
    object->type = find_type(python, view_word(view_of(object), python->layout.object_type));
    return true;
}

// From its copy, if that reaches so far.
static bool read_part(const struct python *python, const struct object *object,
                      remote_address address, size_t size, void *copy)
{
    struct view part = view_from(view_of(object), address - object->address);
    if (part.size < size)
        return memory_read(python->memory, address, size, copy);
    if (size)
        memcpy(copy, part.bytes, size);
    return true;
}

bool object_has_type(const struct object *object, const char *builtin_name)
{
    return object->type.name && text_equal(object->type.name, builtin_name);
}

bool object_text(const struct python *python, const struct object *object, struct buffer *text)
{
    const struct layout *layout = &python->layout;
    struct view header = view_of(object);
    if (!(object->type.flags & OBJECT_TEXT))
        return false;
    uint32_t state = view_int(header, layout->text_state);
    size_t width = state >> layout->text_kind_shift & 7;
    remote_address data =
        !(state & layout->text_compact_mask) ? view_word(header, layout->text_data_pointer)
        : state & layout->text_ascii_mask    ? object->address + layout->text_ascii_data
                                             : object->address + layout->text_compact_data;
    uint64_t whole_length = view_word(header, layout->text_length);
    size_t length = MIN(whole_length, MAX_TEXT_LENGTH);
    uint8_t characters[MAX_TEXT_LENGTH * 4];
    if ((width != 1 && width != 2 && width != 4) ||
        !read_part(python, object, data, length * width, characters))
        return false;

    struct view all = {characters, length * width};
    for (size_t i = 0; i < length; i++)
        text_append_code_point(text, (uint32_t)view_field(all, (int64_t)(i * width), width));
    buffer_append_text(text, length < whole_length ? "..." : "");
    return true;
}

bool object_bytes(const struct python *python, const struct object *object, size_t limit,
                  struct buffer *bytes)
{
    uint64_t size = view_word(view_of(object), python->layout.object_length);
    buffer_truncate(bytes, 0);
    return object->type.flags & OBJECT_BYTES && size <= limit &&
           read_part(python, object, object->address + python->layout.bytes_data, size,
                     buffer_extend(bytes, size));
}

bool object_integer(const struct python *python, const struct object *object, uint64_t *value,
                    bool *is_negative)
{
    const struct layout *layout = &python->layout;
    int64_t length = (int64_t)view_word(view_of(object), layout->integer_length);
    uint64_t magnitude = length < 0 ? -(uint64_t)length : (uint64_t)length;
    uint32_t digits[3];
    size_t count = MIN(magnitude >> layout->integer_length_shift, COUNT_OF(digits));
    if (!(object->type.flags & OBJECT_INTEGER) ||
        !read_part(python, object, object->address + layout->integer_digits, count * sizeof *digits,
                   digits))
        return false;
    for (*value = 0; count--;)
        *value = *value << DIGIT_BITS | digits[count];
    *is_negative =
        layout->integer_length_shift ? (length & SIGN_MASK) == SIGN_NEGATIVE : length < 0;
    return true;
}

bool object_float(const struct python *python, const struct object *object, double *value)
{
    return object_has_type(object, "float") &&
           read_part(python, object, object->address + python->layout.float_value, sizeof *value,
                     value);
}

bool object_tuple(const struct python *python, const struct object *object, remote_address *items,
                  size_t *count)
{
    size_t room = *count;
    *count = view_word(view_of(object), python->layout.object_length);
    return object->type.flags & OBJECT_TUPLE &&
           read_part(python, object, object->address + python->layout.tuple_items,
                     MIN(*count, room) * sizeof *items, items);
}

bool object_is(const struct python *python, remote_address address, enum object_kind kind)
{
    struct object object;
    return object_open(python, address, &object) && object.type.flags & kind;
}

bool object_type_is_named(const struct python *python, remote_address address,
                          const char *builtin_name)
{
    struct object object;
    return object_open(python, address, &object) && object_has_type(&object, builtin_name);
}

bool object_read_text(const struct python *python, remote_address address, struct buffer *text)
{
    struct object object;
    return object_open(python, address, &object) && object_text(python, &object, text);
}

static bool is_text(const struct layout *layout, struct view copy, const char *ascii)
{
    size_t length = copy.size - layout->text_ascii_data;
    return view_word(copy, layout->text_length) == length &&
           view_int(copy, layout->text_state) & layout->text_ascii_mask &&
           memcmp(copy.bytes + layout->text_ascii_data, ascii, length) == 0;
}

size_t object_find_text(const struct python *python, const remote_address *objects, size_t count,
                        const char *ascii)
{
    uint8_t copies[MAX_TEXTS_COMPARED][MAX_HEADER_SIZE + 64];
    size_t size = python->layout.text_ascii_data + strlen(ascii);
    for (size_t first = 0; first < count && size <= sizeof *copies;) {
        struct region regions[MAX_TEXTS_COMPARED];
        size_t wanted = MIN(count - first, MAX_TEXTS_COMPARED);
        for (size_t i = 0; i < wanted; i++)
            regions[i] = (struct region){objects[first + i], size, copies[i]};
        size_t copied = python->memory->gather(python->memory, regions, wanted);
        for (size_t i = 0; i < copied; i++)
            if (is_text(&python->layout, (struct view){copies[i], size}, ascii))
                return first + i;
        first += MIN(copied + 1, wanted);
    }
    return count;
}

bool object_read_bytes(const struct python *python, remote_address address, size_t limit,
                       struct buffer *bytes)
{
    struct object object;
    return object_open(python, address, &object) && object_bytes(python, &object, limit, bytes);
}

bool object_read_integer(const struct python *python, remote_address address, uint64_t *value)
{
    struct object object;
    bool is_negative;
    return object_open(python, address, &object) &&
           object_integer(python, &object, value, &is_negative);
}

bool object_read_tuple(const struct python *python, remote_address address, remote_address *items,
                       size_t *count)
{
    struct object object;
    return object_open(python, address, &object) && object_tuple(python, &object, items, count);
}
