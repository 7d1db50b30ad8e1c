// Cuts a JSON file of any size, gzipped or not, into values that are small enough to parse.
#pragma once

#include "common/buffer.h"

#define MAX_JSON_VALUE_SIZE (8 * MIB)

struct json_stream {
    struct gzFile_s *file;
    struct buffer value; // the last that was taken
    const char *problem; // null, or why the stream has ended early
    size_t next, size;
    char chunk[64 * KIB];
};

// It owns the descriptor.
void json_stream_init(struct json_stream *stream, int fd);
void json_stream_fini(struct json_stream *stream);
void json_stream_rewind(struct json_stream *stream);

// The next character but white space, or 0 at the end.
char json_stream_peek(struct json_stream *stream);
// Passes it if it is that one.
bool json_stream_accept(struct json_stream *stream, char wanted);
// Passes one value. It finds the value's end, and leaves checking it to a parser.
MUST_CHECK bool json_stream_take(struct json_stream *stream);
