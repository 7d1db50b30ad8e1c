// Growable bytes, always followed by a NUL so that they can serve as text. Zeroed is empty.
#pragma once

#include "common/base.h"

#include <stdio.h>

struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

// Adds `size` bytes for the caller to fill, and returns the first.
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_truncate(struct buffer *buffer, size_t size);
const char *buffer_text(const struct buffer *buffer);
void buffer_fini(struct buffer *buffer);

// A stream that appends to the buffer, at the latest when it is closed.
FILE *buffer_open_stream(struct buffer *buffer);
