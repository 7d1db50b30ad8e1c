#include "common/intern.h"

#include <assert.h>
#include <string.h>

// Returns the id + 1, or 0. Keys whose hashes collide take the following hashes.
static uint64_t search(const struct intern *intern, const void *key, size_t size, uint64_t *hash)
{
    uint64_t found;
    for (*hash = hash_bytes(0, key, size); (found = map_get(&intern->ids, *hash)); ++*hash)
        if (intern->entries.items[found - 1].size == size &&
            !memcmp(intern_key(intern, found - 1), key, size))
            break;
    return found;
}

bool intern_find(const struct intern *intern, const void *key, size_t size, uint32_t *id)
{
    uint64_t hash, found = search(intern, key, size, &hash);
    *id = found - 1;
    return found;
}

uint32_t intern_add(struct intern *intern, const void *key, size_t size)
{
    uint64_t hash, found = search(intern, key, size, &hash);
    if (found)
        return found - 1;
    array_push(&intern->entries, (struct intern_entry){intern->bytes.size, size});
    size_t padding = 8 - size % 8;
    buffer_append(&intern->bytes, key, size);
    memset(buffer_extend(&intern->bytes, padding), 0, padding);
    map_put(&intern->ids, hash, intern->entries.count);
    return intern->entries.count - 1;
}

uint32_t intern_add_text(struct intern *intern, const char *text)
{
    return intern_add(intern, text, strlen(text));
}

const void *intern_key(const struct intern *intern, uint32_t id)
{
    assert(id < intern->entries.count);
    return intern->bytes.bytes + intern->entries.items[id].offset;
}

uint32_t intern_count(const struct intern *intern)
{
    return intern->entries.count;
}

size_t intern_size(const struct intern *intern)
{
    return intern->bytes.size + intern->entries.count * sizeof(struct intern_entry) +
           intern->ids.capacity * sizeof(struct map_entry);
}

void intern_fini(struct intern *intern)
{
    buffer_fini(&intern->bytes);
    array_fini(&intern->entries);
    map_fini(&intern->ids);
}
