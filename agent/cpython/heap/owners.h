// Gives each block one owner: the block from which a breadth-first search first reaches it. So
// each byte counts once, under the shortest path that keeps it alive.
//
// Words in C's memory may be stale, so they are followed only once the sure references have run
// out. Those that point into the middle of a block are the most doubtful, and come last.
#pragma once

#include "heap/references.h"

#define IS_A_PART MAX_KINDS // added to the kind of the object that a raw block belongs to

struct owners {
    struct heap *heap;
    struct reference_sink sink;

    // By block.
    uint32_t *parents; // NO_BLOCK if it has not been reached; a root is its own
    uint64_t *bytes;   // its own; after owners_add_up(), with all that it owns
    float *weights;    // for how many blocks it stands; null unless blocks are sampled
    uint32_t *seconds; // another block that refers to it, for every `second_step`th
    uint32_t second_step;
    bool notes_seconds;

    uint32_t *order; // each after its parent; small leaves are left out
    size_t count, visited;
    ARRAY(uint32_t) raw_blocks; // whose owners are guesses, unless a sure reference comes
    ARRAY(struct doubt {
        uint32_t parent;
        struct reference reference;
    }) doubts;
    uint32_t current;

    ARRAY(uint64_t) part_bytes; // by kind
    uint64_t table_bytes, buffer_bytes;
    uint64_t foreign_bytes; // of those two, in no block that the scan found
};

// Without `follows_objects`, it finds only the tables and buffers of each object that it is shown.
void owners_init(struct owners *owners, struct heap *heap, bool follows_objects);
void owners_fini(struct owners *owners);

uint32_t owners_add_root(struct owners *owners); // NO_BLOCK if there is no room
// Takes a reference for one of `parent`'s. Returns the block if that is how it was first reached.
uint32_t owners_follow(struct owners *owners, uint32_t parent, struct reference reference);
void owners_claim(struct owners *owners, uint32_t parent, uint32_t id); // one that has no owner
void owners_visit(struct owners *owners, uint32_t id);

// Follows sure references for that many levels.
void owners_spread_surely(struct owners *owners, int levels);
// Follows all, to the end.
void owners_spread(struct owners *owners);
void owners_add_up(struct owners *owners);

static inline uint16_t owners_kind(const struct owners *owners, uint32_t id)
{
    return owners->heap->blocks.kinds.items[id];
}

static inline bool owners_is_object(const struct owners *owners, uint32_t id)
{
    return owners_kind(owners, id) >= FIRST_OBJECT_KIND && owners_kind(owners, id) < IS_A_PART;
}

remote_address owners_object_in(const struct owners *owners, struct block block);
uint64_t owners_own_bytes(const struct owners *owners, uint32_t id);
// The block that a reference is to; NO_BLOCK if it is to none that is in use.
uint32_t owners_resolve(struct owners *owners, const struct reference *reference,
                        struct block *block);
// Whether the block still has the object that the scan saw there.
bool owners_is_as_scanned(struct owners *owners, struct block block);
