#include "cpython/object.h"

#include "common/text.h"

#define DIGIT_BITS 30
#define SIGN_MASK 3 // of a length that is shifted
#define SIGN_NEGATIVE 2
#define MAX_HEADER_SIZE 128

bool object_is(const struct python *python, remote_address object, enum object_kind kind)
{
    remote_address type = python_field(python, object, python->layout.object_type);
    return python_field(python, type, python->layout.type_flags) & kind;
}

bool object_type_is_named(const struct python *python, remote_address object, const char *name)
{
    remote_address type = python_field(python, object, python->layout.object_type);
    remote_address text = python_field(python, type, python->layout.type_name);
    char found[64];
    size_t size = strlen(name) + 1;
    return text && size <= sizeof found && memory_read(python->memory, text, size, found) &&
           memcmp(found, name, size) == 0;
}

bool object_read_text(const struct python *python, remote_address object, struct buffer *text)
{
    const struct layout *layout = &python->layout;
    uint8_t copy[MAX_HEADER_SIZE];
    struct view header = {copy, layout->text_ascii_data};
    if (!memory_read(python->memory, object, header.size, copy) ||
        !(python_field(python, view_word(header, layout->object_type), layout->type_flags) &
          OBJECT_TEXT))
        return false;

    uint32_t state = view_int(header, layout->text_state);
    size_t width = state >> layout->text_kind_shift & 7;
    remote_address data = !(state & layout->text_compact_mask)
                              ? python_field(python, object, layout->text_data_pointer)
                          : state & layout->text_ascii_mask ? object + layout->text_ascii_data
                                                            : object + layout->text_compact_data;
    uint64_t whole_length = view_word(header, layout->text_length);
    size_t length = MIN(whole_length, MAX_TEXT_LENGTH);
    uint8_t characters[MAX_TEXT_LENGTH * 4];
    if ((width != 1 && width != 2 && width != 4) ||
        !memory_read(python->memory, data, length * width, characters))
        return false;

    struct view all = {characters, length * width};
    for (size_t i = 0; i < length; i++)
        text_append_code_point(text, (uint32_t)view_field(all, (int64_t)(i * width), width));
    buffer_append_text(text, length < whole_length ? "..." : "");
    return true;
}

bool object_equals_text(const struct python *python, remote_address object, const char *ascii)
{
    const struct layout *layout = &python->layout;
    size_t length = strlen(ascii);
    uint8_t copy[MAX_HEADER_SIZE + 64];
    struct view text = {copy, layout->text_ascii_data + length};
    return text.size <= sizeof copy && memory_read(python->memory, object, text.size, copy) &&
           view_word(text, layout->text_length) == length &&
           view_int(text, layout->text_state) & layout->text_ascii_mask &&
           memcmp(copy + layout->text_ascii_data, ascii, length) == 0;
}

bool object_read_bytes(const struct python *python, remote_address object, size_t limit,
                       struct buffer *bytes)
{
    buffer_truncate(bytes, 0);
    uint64_t size = python_field(python, object, python->layout.object_length);
    return size <= limit && object_is(python, object, OBJECT_BYTES) &&
           memory_read(python->memory, object + python->layout.bytes_data, size,
                       buffer_extend(bytes, size));
}

bool object_read_integer(const struct python *python, remote_address object, uint64_t *value)
{
    const struct layout *layout = &python->layout;
    int64_t length = (int64_t)python_field(python, object, layout->integer_length);
    uint64_t magnitude = length < 0 ? -(uint64_t)length : (uint64_t)length;
    uint32_t digits[3];
    size_t count = MIN(magnitude >> layout->integer_length_shift, COUNT_OF(digits));
    if (!object_is(python, object, OBJECT_INTEGER) ||
        !memory_read(python->memory, object + layout->integer_digits, count * sizeof *digits,
                     digits))
        return false;
    for (*value = 0; count--;)
        *value = *value << DIGIT_BITS | digits[count];
    return true;
}

bool object_is_negative(const struct python *python, remote_address integer)
{
    int64_t length = (int64_t)python_field(python, integer, python->layout.integer_length);
    return python->layout.integer_length_shift ? (length & SIGN_MASK) == SIGN_NEGATIVE : length < 0;
}

bool object_read_tuple(const struct python *python, remote_address object, remote_address *items,
                       size_t *count)
{
    size_t room = *count;
    *count = python_field(python, object, python->layout.object_length);
    return object_is(python, object, OBJECT_TUPLE) &&
           memory_read(python->memory, object + python->layout.tuple_items,
                       MIN(*count, room) * sizeof *items, items);
}
