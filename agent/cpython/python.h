// A CPython runtime in another process.
#pragma once

#include "cpython/layout.h"

#define MAX_INTERPRETERS 256

// What earlier reads have learnt of its objects. Zeroed knows nothing.
struct object_cache {
    // The interpreter's own, which never move or change.
    struct builtin_type {
        remote_address address;
        uint64_t flags;
        const char *name;
    } types[16];
    remote_address names[128]; // where a name was last found, by its hash: only a hint
};

struct python {
    struct memory *memory;
    struct layout layout;
    remote_address runtime; // _PyRuntime
    struct version_text version;
    bool is_debug;                // --with-pydebug
    struct object_cache *objects; // the owner's; may be null
};

// The word at `offset` in a remote struct; 0 if there is no such struct or field, or no access.
static inline uint64_t python_field(const struct python *python, remote_address object,
                                    int32_t offset)
{
    return object && offset != ABSENT ? memory_word(python->memory, object + offset) : 0;
}
