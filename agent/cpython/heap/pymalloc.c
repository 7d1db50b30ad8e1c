// Python's own allocator keeps blocks of up to 512 bytes in aligned pools, each for one size.
#include "heap/allocators.h"

#define SIZE_STEP 16
#define SIZE_CLASSES 32
#define MAX_POOL_SIZE 16384

// In a pool's header. All but the list have 4 bytes.
enum {
    POOL_USED = 0,
    POOL_FREE_LIST = 8,
    POOL_SIZE_CLASS = 36,
    POOL_NEXT_OFFSET = 40, // of the first block that has never been used
    POOL_LAST_OFFSET = 44,
    POOL_HEADER_SIZE = 48,
};

static uint32_t block_size(struct heap *heap, remote_address pool)
{
    return (pages_field(&heap->pages, pool + POOL_SIZE_CLASS, 4) + 1) * SIZE_STEP;
}

bool pymalloc_has_pool(struct heap *heap, remote_address start, remote_address limit)
{
    int32_t pool_size = heap->python.layout.pool_size;
    if (pool_size == ABSENT || start % pool_size || start + pool_size > limit)
        return false;
    uint32_t size = block_size(heap, start),
             next = pages_field(&heap->pages, start + POOL_NEXT_OFFSET, 4);
    return size && size <= SIZE_CLASSES * SIZE_STEP &&
           pages_field(&heap->pages, start + POOL_LAST_OFFSET, 4) == pool_size - size &&
           next > POOL_HEADER_SIZE && next <= (uint32_t)pool_size &&
           (next - POOL_HEADER_SIZE) % size == 0;
}

uint64_t pymalloc_scan_pool(struct heap *heap, remote_address start, remote_address limit)
{
    if (!pymalloc_has_pool(heap, start, limit))
        return 0;
    uint32_t pool_size = heap->python.layout.pool_size,
             next = pages_field(&heap->pages, start + POOL_NEXT_OFFSET, 4);
    struct run run = {start + POOL_HEADER_SIZE, .stride = block_size(heap, start)};
    run.count = (next - POOL_HEADER_SIZE) / run.stride;
    bool is_free[MAX_POOL_SIZE / SIZE_STEP] = {0};
    if (pages_field(&heap->pages, start + POOL_USED, 4)) {
        blocks_mark_free(&heap->blocks, run, heap_word(heap, start + POOL_FREE_LIST), is_free);
        blocks_add(&heap->blocks, run, is_free);
    }
    return pool_size;
}
