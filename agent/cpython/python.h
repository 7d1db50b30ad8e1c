// A CPython runtime in another process.
#pragma once

#include "cpython/layout.h"

#define MAX_INTERPRETERS 256

// The interpreter's own types, which never move or change. Zeroed knows none.
struct builtin_types {
    struct builtin_type {
        remote_address address;
        uint64_t flags;
        const char *name;
    } known[16];
};

struct python {
    struct memory *memory;
    struct layout layout;
    remote_address runtime; // _PyRuntime
    struct version_text version;
    bool is_debug;               // --with-pydebug
    struct builtin_types *types; // the owner's; may be null
};

// The word at `offset` in a remote struct; 0 if there is no such struct or field, or no access.
static inline uint64_t python_field(const struct python *python, remote_address object,
                                    int32_t offset)
{
    return object && offset != ABSENT ? memory_word(python->memory, object + offset) : 0;
}
