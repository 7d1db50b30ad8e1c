#include "cpython/repr.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_DEPTH 8
#define MAX_ITEMS 64

static void append_quoted(const struct buffer *content, bool is_bytes, struct buffer *text)
{
    const char *first = buffer_text(content);
    uint8_t quote =
        memchr(first, '\'', content->size) && !memchr(first, '"', content->size) ? '"' : '\'';
    buffer_format(text, "%s%c", is_bytes ? "b" : "", quote);
    for (size_t i = 0; i < content->size; i++) {
        uint8_t byte = content->bytes[i];
        if (byte == quote || byte == '\\')
            buffer_format(text, "\\%c", byte);
        else if (byte == '\n' || byte == '\r' || byte == '\t')
            buffer_append_text(text, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t");
        else if (byte < ' ' || byte == 0x7f || (byte > 0x7f && is_bytes))
            buffer_format(text, "\\x%02x", byte);
        else
            buffer_append(text, &byte, 1);
    }
    buffer_append(text, &quote, 1);
}

static bool append_string(const struct python *python, const struct object *object,
                          struct buffer *text)
{
    struct buffer content = {0};
    bool is_text = object_text(python, object, &content);
    bool is_string = is_text || object_bytes(python, object, MAX_TEXT_LENGTH, &content);
    if (is_string)
        append_quoted(&content, !is_text, text);
    buffer_fini(&content);
    return is_string;
}

// With the fewest digits that give the value back.
static void append_float(double value, struct buffer *text)
{
    char digits[32];
    int decimals = -1;
    do
        snprintf(digits, sizeof digits, "%.*e", ++decimals, value);
    while (decimals < 16 && strtod(digits, NULL) != value);
    long exponent = isfinite(value) ? strtol(strchr(digits, 'e') + 1, NULL, 10) : INT32_MAX;
    if (exponent < -4 || exponent >= 16)
        buffer_append_text(text, digits);
    else
        buffer_format(text, "%.*f", (int)MAX(decimals - exponent, 1), value);
}

static bool append_number(const struct python *python, const struct object *object,
                          struct buffer *text)
{
    uint64_t magnitude;
    bool is_negative;
    double real;
    if (object_float(python, object, &real))
        append_float(real, text);
    else if (!object_integer(python, object, &magnitude, &is_negative))
        return false;
    else if (object_has_type(object, "bool"))
        buffer_append_text(text, magnitude ? "True" : "False");
    else
        buffer_format(text, "%s%" PRIu64, is_negative ? "-" : "", magnitude);
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool append_value(const struct python *python, const struct object *object, int depth,
                         struct buffer *text)
{
    remote_address items[MAX_ITEMS];
    size_t count = MAX_ITEMS, done = 0;
    if (!(object->type.flags & OBJECT_TUPLE))
        return append_number(python, object, text) || append_string(python, object, text);
    if (depth == MAX_DEPTH || !object_tuple(python, object, items, &count))
        return false;
    buffer_append_text(text, "(");
    for (; done < MIN(count, MAX_ITEMS) && text->size < MAX_TEXT_LENGTH; done++) {
        buffer_append_text(text, done ? ", " : "");
        struct object item;
        if (!object_open(python, items[done], &item) ||
            !append_value(python, &item, depth + 1, text))
            buffer_append_text(text, "?");
    }
    buffer_append_text(text, done < count ? "...)" : count == 1 ? ",)" : ")");
    return true;
}

bool repr_append(const struct python *python, const struct object *object, struct buffer *text)
{
    return object_text(python, object, text) || append_value(python, object, 0, text);
}
