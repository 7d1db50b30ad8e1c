#include "common/arena.h"

#include <assert.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_SIZE (4 * KIB)

struct arena_block {
    struct arena_block *next;
    size_t left;
    alignas(uint64_t) uint8_t bytes[];
};

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    assert(!size || count < SIZE_MAX / 2 / size);
    size_t needed = (count * size + 7) & ~(size_t)7;
    if (!arena->blocks || arena->blocks->left < needed) {
        size_t capacity = MAX(needed, BLOCK_SIZE);
        struct arena_block *block = allocate(1, sizeof *block + capacity);
        block->next = arena->blocks;
        block->left = capacity;
        arena->blocks = block;
    }
    arena->size += needed;
    arena->blocks->left -= needed;
    return arena->blocks->bytes + arena->blocks->left;
}

char *arena_text(struct arena *arena, const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(arena_allocate(arena, size, 1), text, size);
}

char *arena_vformat(struct arena *arena, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort(); // out of memory
    char *kept = arena_text(arena, text);
    free(text);
    return kept;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void arena_fini(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
