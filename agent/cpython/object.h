// Simple Python objects. Each reader checks the object's type, and fails on anything else.
#pragma once

#include "common/buffer.h"
#include "cpython/python.h"

#define MAX_TEXT_LENGTH 1024 // characters; the rest becomes "..."

// Py_TPFLAGS_*_SUBCLASS, which the stable ABI fixes.
enum object_kind {
    OBJECT_INTEGER = 1 << 24,
    OBJECT_TUPLE = 1 << 26,
    OBJECT_BYTES = 1 << 27,
    OBJECT_TEXT = 1 << 28,
    OBJECT_DICT = 1 << 29,
};

bool object_is(const struct python *python, remote_address object, enum object_kind kind);
bool object_type_is_named(const struct python *python, remote_address object, const char *name);

// Appends a str as valid UTF-8.
MUST_CHECK bool object_read_text(const struct python *python, remote_address object,
                                 struct buffer *text);
// Whether the object is the str `ascii`, of up to 64 characters.
bool object_equals_text(const struct python *python, remote_address object, const char *ascii);
// Replaces `bytes`. Fails past `limit`.
MUST_CHECK bool object_read_bytes(const struct python *python, remote_address object, size_t limit,
                                  struct buffer *bytes);
// The low 64 bits of an int's magnitude.
MUST_CHECK bool object_read_integer(const struct python *python, remote_address object,
                                    uint64_t *value);
bool object_is_negative(const struct python *python, remote_address integer);
// Reads up to `*count` items, and sets that to how many the tuple has.
MUST_CHECK bool object_read_tuple(const struct python *python, remote_address object,
                                  remote_address *items, size_t *count);
