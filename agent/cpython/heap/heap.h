// What the stages of a census share. census.h says how they fit together.
#pragma once

#include "heap/blocks.h"

#include <stdatomic.h>

// Resident memory that no allocator that we know accounts for.
struct unknown_memory {
    remote_address start, end;
};

struct heap {
    struct python python; // which reads through `pages`
    struct pages pages;
    struct heap_types types;
    struct blocks blocks;

    uint64_t allocator_bytes;          // resident, whether in use or not
    bool has_glibc_heap, knows_malloc; // the second if that is glibc's or musl's
    ARRAY(struct unknown_memory) unknown;

    const atomic_bool *is_cancelled;
    int64_t words_left; // so that no pattern of pointers can keep us for long
};

// False once there is no more to spend.
static inline bool heap_spend(struct heap *heap, uint64_t words)
{
    heap->words_left -= (int64_t)MIN(words, (uint64_t)INT32_MAX);
    return heap->words_left > 0 && !atomic_load_explicit(heap->is_cancelled, memory_order_relaxed);
}

static inline uint64_t heap_word(struct heap *heap, remote_address address)
{
    return pages_word(&heap->pages, address);
}

static inline const struct kind *heap_kind(const struct heap *heap, const struct heap_type *type)
{
    return &heap->types.kinds.items[type->kind];
}
