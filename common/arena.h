// Many small allocations that are freed together. Zeroed is empty.
#pragma once

#include "common/base.h"

#include <stdarg.h>

struct arena {
    struct arena_block *blocks;
    size_t size; // handed out so far
};

void *arena_allocate(struct arena *arena, size_t count, size_t size)
    __attribute__((returns_nonnull)); // zeroed
char *arena_text(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *arena_vformat(struct arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void arena_fini(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_allocate(arena, count, sizeof(type)))
