#include "common/map.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static uint64_t stir(uint64_t hash, uint64_t value)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    hash = ((hash + golden_ratio) ^ value) * golden_ratio;
    hash = (hash ^ hash >> 32) * golden_ratio;
    return hash ^ hash >> 29;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint64_t word;
    hash = stir(hash, size);
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = stir(hash, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | *next++;
    return stir(hash, word);
}

// Both may be small, such as a node and a pid, and then one stir would give many pairs one hash.
uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    return stir(stir(0, hash), value);
}

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_mix(0, key) & (map->capacity - 1);
}

// The entry that holds `key`, or the free one where it belongs.
static struct map_entry *find(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(16, old.capacity * 2);
    map->entries = allocate(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *find(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? find(map, key)->value : 0;
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    assert(value);
    if (map->count * 3 >= map->capacity * 2)
        grow(map);
    struct map_entry *entry = find(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    // Pull back each later entry that a search would no longer reach across the hole.
    size_t mask = map->capacity - 1;
    size_t hole = find(map, key) - map->entries;
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

void map_fini(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_get(map, key); // NOLINT(performance-no-int-to-ptr)
}

void map_put_pointer(struct map *map, uint64_t key, void *value)
{
    map_put(map, key, (uintptr_t)value);
}

void map_fini_freeing_values(struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            free(map_get_pointer(map, map->entries[i].key));
    map_fini(map);
}
