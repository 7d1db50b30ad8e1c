// The blocks that the allocators have handed out, by address and by number.
//
// Blocks are numbered so that what is known of each fits in a few flat arrays. Past the cap on our
// own memory they are only counted, and those that a search meets are then adopted one by one.
#pragma once

#include "heap/types.h"

#define NO_BLOCK 0
#define FINGERPRINT_MASK 0x7f // of a mark; the rest is the owner's

struct block {
    remote_address start;
    uint64_t size;
    uint32_t id; // NO_BLOCK if it has no number
};

// Blocks of one size, side by side.
struct run {
    remote_address start;
    uint64_t stride : 63;
    uint64_t has_headers : 1; // the last two words of each are the next one's header
    uint32_t count, first_id;
};

struct blocks {
    struct heap_types *types;
    struct pages *pages;
    uint64_t memory_cap;

    ARRAY(uint16_t) kinds; // by number
    ARRAY(uint8_t) marks;
    bool are_numbered;
    uint32_t scanned_count, max_count; // the first ids are the scan's, and the rest adopted
    uint32_t debug_prefix;
    uint64_t used_bytes; // resident, of all that the scan found in use

    ARRAY(struct run) runs;                                            // by address
    ARRAY(struct directory { uint32_t first_runs[129]; }) directories; // each of 2 MiB
    struct map directory_indexes;                                      // plus 1
    uint64_t recent_directories[64][2];                                // a key and that index
    ARRAY(uint32_t) runs_by_id;                                        // of every 64th
    ARRAY(struct block) adopted;
    struct map adopted_ids;
};

void blocks_init(struct blocks *blocks, struct heap_types *types, uint64_t memory_cap);
void blocks_fini(struct blocks *blocks);

// Counts the objects in a run, which must lie past the last. `is_free` is for each block, or null.
void blocks_add(struct blocks *blocks, struct run run, const bool *is_free);
// Marks the blocks of a list that runs through their first words.
void blocks_mark_free(struct blocks *blocks, struct run run, remote_address list, bool *is_free);
// Call it once, between the last of those and the first of these.
void blocks_index(struct blocks *blocks);

// The block that the scan found around an address.
MUST_CHECK bool blocks_find(struct blocks *blocks, remote_address address, struct block *block);
struct block blocks_get(const struct blocks *blocks, uint32_t id);
// Gives a block a number, the same each time; or NO_BLOCK if there is no room. One that starts at 0
// is always new.
uint32_t blocks_adopt(struct blocks *blocks, struct block block, uint16_t kind);
uint64_t blocks_resident_bytes(const struct blocks *blocks, struct block block);
// A few bits that tell most objects from the next to use their block.
uint8_t blocks_fingerprint(const struct blocks *blocks, struct block block, remote_address object,
                           const struct heap_type *type);
