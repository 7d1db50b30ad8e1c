#include "trace/json_stream.h"

#include <string.h>
#include <zlib.h>

void json_stream_init(struct json_stream *stream, int fd)
{
    *stream = (struct json_stream){.file = gzdopen(fd, "rb")};
}

void json_stream_fini(struct json_stream *stream)
{
    gzclose(stream->file);
    buffer_fini(&stream->value);
}

void json_stream_rewind(struct json_stream *stream)
{
    stream->next = stream->size = 0;
    if (gzrewind(stream->file) != 0)
        stream->problem = "it must be a file that can be read twice, not a pipe";
}

static bool fill(struct json_stream *stream)
{
    if (stream->next < stream->size)
        return true;
    int size = stream->problem ? 0 : gzread(stream->file, stream->chunk, sizeof stream->chunk);
    int status = Z_OK;
    gzerror(stream->file, &status);
    if (size <= 0 && status != Z_OK)
        stream->problem = status == Z_BUF_ERROR ? "it is cut short"
                          : status == Z_ERRNO   ? "it cannot be read"
                                                : "its compression is damaged";
    stream->next = 0;
    stream->size = MAX(size, 0);
    return size > 0;
}

char json_stream_peek(struct json_stream *stream)
{
    static const char skipped[] = " \t\r\n\xef\xbb\xbf"; // with a byte order mark
    for (; fill(stream); stream->next++)
        if (!memchr(skipped, stream->chunk[stream->next], sizeof skipped - 1))
            return stream->chunk[stream->next];
    return 0;
}

bool json_stream_accept(struct json_stream *stream, char wanted)
{
    bool is_there = json_stream_peek(stream) == wanted;
    stream->next += is_there;
    return is_there;
}

// Where a value has got to.
struct nesting {
    size_t depth;
    bool is_in_text, is_escaped;
};

// True if the character is the first after the value.
static bool is_past_end(struct nesting *nesting, char character)
{
    if (nesting->is_in_text) {
        nesting->is_in_text = nesting->is_escaped || character != '"';
        nesting->is_escaped = !nesting->is_escaped && character == '\\';
        return false;
    }
    bool closes = character == '}' || character == ']';
    if (!nesting->depth && (closes || character == ',' || character == ':'))
        return true;
    nesting->is_in_text = character == '"';
    nesting->depth += character == '{' || character == '[';
    nesting->depth -= closes;
    return false;
}

bool json_stream_take(struct json_stream *stream)
{
    struct nesting nesting = {0};
    buffer_truncate(&stream->value, 0);
    while (fill(stream) && stream->value.size <= MAX_JSON_VALUE_SIZE) {
        size_t first = stream->next, end = first;
        while (end < stream->size && !is_past_end(&nesting, stream->chunk[end]))
            end++;
        buffer_append(&stream->value, stream->chunk + first, end - first);
        if ((stream->next = end) < stream->size)
            return true;
    }
    if (!stream->problem)
        stream->problem = stream->value.size > MAX_JSON_VALUE_SIZE ? "it has a value of over 8 MiB"
                                                                   : "it is cut short";
    return false;
}
