// Simple Python objects. Each reader checks the object's type, and fails on anything else.
#pragma once

#include "common/buffer.h"
#include "cpython/python.h"

#define MAX_TEXTS_COMPARED 32 // in one system call
#define MAX_TEXT_LENGTH 1024  // characters; the rest becomes "..."

// Py_TPFLAGS_*_SUBCLASS, which the stable ABI fixes.
enum object_kind {
    OBJECT_INTEGER = 1 << 24,
    OBJECT_TUPLE = 1 << 26,
    OBJECT_BYTES = 1 << 27,
    OBJECT_TEXT = 1 << 28,
    OBJECT_DICT = 1 << 29,
};

// An object's start, which for most small ones is all of them, and what its type says.
struct object {
    remote_address address;
    struct builtin_type type; // has no name unless it is one
    size_t size;
    uint8_t bytes[192];
};

// One system call, as a rule.
MUST_CHECK bool object_open(const struct python *python, remote_address address,
                            struct object *object);
bool object_has_type(const struct object *object, const char *builtin_name);
// As the readers below, for an object that is open.
MUST_CHECK bool object_text(const struct python *python, const struct object *object,
                            struct buffer *text);
MUST_CHECK bool object_bytes(const struct python *python, const struct object *object, size_t limit,
                             struct buffer *bytes);
MUST_CHECK bool object_integer(const struct python *python, const struct object *object,
                               uint64_t *value, bool *is_negative);
MUST_CHECK bool object_float(const struct python *python, const struct object *object,
                             double *value);
MUST_CHECK bool object_tuple(const struct python *python, const struct object *object,
                             remote_address *items, size_t *count);

bool object_is(const struct python *python, remote_address address, enum object_kind kind);
bool object_type_is_named(const struct python *python, remote_address address,
                          const char *builtin_name);

// Appends a str as valid UTF-8.
MUST_CHECK bool object_read_text(const struct python *python, remote_address address,
                                 struct buffer *text);
// Which of the objects is the str `ascii`, of up to 64 characters; or else their count.
size_t object_find_text(const struct python *python, const remote_address *objects, size_t count,
                        const char *ascii);
// Replaces `bytes`. Fails past `limit`.
MUST_CHECK bool object_read_bytes(const struct python *python, remote_address address, size_t limit,
                                  struct buffer *bytes);
// The low 64 bits of an int's magnitude.
MUST_CHECK bool object_read_integer(const struct python *python, remote_address address,
                                    uint64_t *value);
// Reads up to `*count` items, and sets that to how many the tuple has.
MUST_CHECK bool object_read_tuple(const struct python *python, remote_address address,
                                  remote_address *items, size_t *count);
