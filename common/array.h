// Growable arrays of any type. A zeroed array is empty. Growing moves the items, and the macros
// evaluate `array` more than once.
#pragma once

#include "common/base.h"

#include <stdlib.h>

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

void *array_grow(void *items, size_t item_size, size_t needed, size_t *capacity)
    __attribute__((returns_nonnull));
void array_sort_items(void *items, size_t count, size_t item_size,
                      int (*compare)(const void *, const void *));

#define array_reserve(array, needed)                                                          \
    ((array)->items && (size_t)(needed) <= (array)->capacity                                  \
         ? (void)0                                                                            \
         : (void)((array)->items = array_grow((array)->items, sizeof *(array)->items, needed, \
                                              &(array)->capacity)))

// The value must not read from the same array.
#define array_push(array, ...)                          \
    do {                                                \
        array_reserve(array, (array)->count + 1);       \
        (array)->items[(array)->count] = (__VA_ARGS__); \
        (array)->count++;                               \
    } while (0)

// Makes `index` valid, zeroing any new items.
#define array_extend_to(array, index) \
    while ((array)->count <= (index)) \
    array_push(array, (__typeof__(*(array)->items)){0})

#define array_last(array) (&(array)->items[(array)->count - 1])

// Fills the hole with the last item.
#define array_remove(array, index) ((array)->items[index] = (array)->items[--(array)->count])

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name
#define array_each(item, array)                              \
    for (__typeof__(*(array)->items) *item = (array)->items; \
         item && item < (array)->items + (array)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

#define array_sort(array, compare) \
    array_sort_items((array)->items, (array)->count, sizeof *(array)->items, compare)

#define array_fini(array) \
    (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)
