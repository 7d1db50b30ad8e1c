// A hash map from 64-bit keys to nonzero 64-bit values. Zeroed is empty.
#pragma once

#include "common/base.h"

struct map_entry {
    uint64_t key;
    uint64_t value; // 0 marks a free entry
};

struct map {
    struct map_entry *entries;
    size_t capacity; // a power of two
    size_t count;
};

uint64_t map_get(const struct map *map, uint64_t key); // 0 if absent
void map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);
void map_fini(struct map *map);

void *map_get_pointer(const struct map *map, uint64_t key);
void map_put_pointer(struct map *map, uint64_t key, void *value);
void map_fini_freeing_values(struct map *map);

// Fast and well mixed, but no defence against a chosen collision.
uint64_t hash_mix(uint64_t hash, uint64_t value);
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
