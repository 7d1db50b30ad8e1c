// Tells objects from other memory by their headers, and knows their types.
#pragma once

#include "common/arena.h"
#include "common/intern.h"
#include "cpython/python.h"
#include "os/pages.h"

#define WORD 8
#define IMMORTAL (UINT64_C(1) << 31) // this many references, or more

// Where an object has its references, beside the words of its body.
enum form {
    FORM_PLAIN,
    FORM_LEAF, // nowhere
    FORM_TUPLE,
    FORM_LIST,
    FORM_DICT,
    FORM_DEQUE,
    FORM_SET,
    FORM_WEAK_REFERENCE,
    FORM_ARRAY, // NumPy's
    FORM_GENERATOR,
    FORM_FRAME,
};

// These come before the kinds of objects.
enum {
    KIND_FREE,
    KIND_RAW, // in use, and no object
    FIRST_OBJECT_KIND,
    MAX_KINDS = 1 << 15,
};

// Types with one name and layout. A program may make a new class for each call.
struct kind {
    const char *name;
    uint32_t prefix; // the bytes of its block before an object
    enum form form;
    bool is_builtin;
    uint64_t count, bytes; // as the scan found them
};

struct heap_type {
    remote_address address, shared_keys;
    uint64_t flags;
    uint32_t basic_size, form_size; // the second is how much of that the form explains
    int32_t dict_offset, weak_list_offset;
    uint16_t kind;
    uint32_t instance; // the owner's: the block of the first that was reached
};

struct heap_types {
    const struct python *python;
    struct pages *pages;
    ARRAY(struct kind) kinds;
    ARRAY(struct heap_type *) all;
    uint64_t debug_objects; // how many follow the header of PYTHONMALLOC=debug

    struct intern kind_keys;
    struct map by_address;
    struct recent_type {
        remote_address address;
        struct heap_type *type; // null if there is none there
    } recent[4096];
    struct arena arena;
};

#define DEBUG_HEADER_SIZE 16

void heap_types_init(struct heap_types *types, const struct python *python, struct pages *pages);
void heap_types_fini(struct heap_types *types);

uint64_t heap_count_references(const struct heap_types *types, remote_address object); // or 0
// Null unless a living object is there.
struct heap_type *heap_type_of(struct heap_types *types, remote_address object);
// The object in a block, if it has one.
struct heap_type *heap_find_object(struct heap_types *types, remote_address start, uint64_t size,
                                   remote_address *object);
