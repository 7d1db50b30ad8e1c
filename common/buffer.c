#include "common/buffer.h"

#include "common/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer->bytes || buffer->size + size >= buffer->capacity)
        buffer->bytes = array_grow(buffer->bytes, 1, buffer->size + size + 1, &buffer->capacity);
    uint8_t *added = buffer->bytes + buffer->size;
    buffer->size += size;
    added[size] = 0;
    return added;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int size = vsnprintf(NULL, 0, format, arguments);
    if (size > 0)
        vsnprintf((char *)buffer_extend(buffer, size), (size_t)size + 1, format, again);
    va_end(again);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->bytes[size] = 0;
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes ? (const char *)buffer->bytes : "";
}

void buffer_fini(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

static ssize_t append_written(void *buffer, const char *bytes, size_t size)
{
    buffer_append(buffer, bytes, size);
    return (ssize_t)size;
}

FILE *buffer_open_stream(struct buffer *buffer)
{
    return fopencookie(buffer, "w", (cookie_io_functions_t){.write = append_written});
}
