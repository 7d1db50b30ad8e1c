#include "common/array.h"

void *array_grow(void *items, size_t item_size, size_t needed, size_t *capacity)
{
    *capacity = MAX(MAX(needed, 4), *capacity * 2);
    return reallocate(items, *capacity, item_size);
}

void array_sort_items(void *items, size_t count, size_t item_size,
                      int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}
