// What a block points to.
//
// Python's containers and NumPy's arrays are read by their layouts. In any other object, and in the
// memory that C code allocated for it, each word that points into a block is taken for a reference.
// That needs no knowledge of a library, and finds even a tensor's graph.
#pragma once

#include "heap/heap.h"

enum reference_role {
    TO_AN_OBJECT,
    TO_A_TABLE,  // that is part of a Python object, and has been read with it
    TO_A_BUFFER, // of data, which needs no reading
    TO_ANYTHING, // or nothing
};

struct reference {
    remote_address target;
    enum reference_role role;
    uint64_t size;   // of a table or buffer, as its owner has it
    uint64_t weight; // for how many more a sampled one stands

    // For naming it.
    enum reference_place {
        AS_AN_ITEM,
        AS_A_VALUE,      // `where` is its key
        AS_A_FIELD,      // an offset
        AS_A_NAMESPACE,  // of the object's attributes
        AS_AN_ATTRIBUTE, // an index into its type's shared keys
        AS_A_LOCAL,      // an index; `size` is then the frame's address
    } place;
    uint64_t where;
};

struct reference_sink {
    struct heap *heap;
    void (*take)(void *context, const struct reference *reference);
    void *context;
    bool skips_objects;        // those that it knows to be objects
    uint64_t max_sample;       // of a container's items; 0 for all
    struct map buffer_classes; // a cache, which the owner frees
};

// Returns the object's type; or null if it has died.
struct heap_type *references_of_object(struct reference_sink *sink, struct block block,
                                       remote_address object);
void references_of_raw_block(struct reference_sink *sink, struct block block);
// The key of an attribute that is AS_AN_ATTRIBUTE.
remote_address references_shared_key(struct heap *heap, remote_address keys, uint64_t index);
