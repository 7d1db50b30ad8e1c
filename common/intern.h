// Numbers byte strings 0, 1, 2... in order of first appearance. Zeroed is empty.
#pragma once

#include "common/array.h"
#include "common/buffer.h"
#include "common/map.h"

struct intern_entry {
    size_t offset, size;
};

struct intern {
    struct buffer bytes;
    ARRAY(struct intern_entry) entries;
    struct map ids; // hash to id + 1
};

// A struct used as a key must have no padding.
uint32_t intern_add(struct intern *intern, const void *key, size_t size);
uint32_t intern_add_text(struct intern *intern, const char *text);
MUST_CHECK bool intern_find(const struct intern *intern, const void *key, size_t size,
                            uint32_t *id);

// The key, aligned to 8 bytes and followed by a NUL. Valid until the next add.
const void *intern_key(const struct intern *intern, uint32_t id);
uint32_t intern_count(const struct intern *intern);
size_t intern_size(const struct intern *intern); // in bytes, roughly

void intern_fini(struct intern *intern);
