// A snapshot of a parked process, in which words that a reader depends on are damaged.
#pragma once

#include "random.h"

#include "common/array.h"
#include "common/map.h"
#include "os/memory.h"

#define MAX_DAMAGE 4096

struct damaged_memory {
    struct memory memory;
    struct memory *process;
    struct map pages;
    struct random random;

    ARRAY(remote_address) words; // that the first, clean round read
    bool is_clean;
    struct damage {
        remote_address address;
        uint64_t word;
        bool flickers; // as if the target were running
    } damage[MAX_DAMAGE];
    size_t damage_count;
};

void damaged_memory_init(struct damaged_memory *memory, struct memory *process, uint64_t seed);
void damaged_memory_fini(struct damaged_memory *memory);
// Ends the clean round, or replaces the damage of the last.
void damaged_memory_choose(struct damaged_memory *memory, size_t most);
