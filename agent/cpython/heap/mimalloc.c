// Free-threaded Python's allocator. An aligned segment starts with a table of its slices, and a
// page is one or more slices with blocks of one size.
#include "heap/allocators.h"

#define SEGMENT_BYTES (32 * MIB)
#define SLICE_BYTES (64 * KIB)
#define HUGE_BLOCK (UINT32_C(1) << 31) // which stands for all of its page
#define LIST_FLAGS 3

static void scan_page(struct heap *heap, remote_address slice, remote_address start, uint64_t size)
{
    const struct layout *layout = &heap->python.layout;
    uint32_t stride = pages_field(&heap->pages, slice + layout->slice_block_size, 4);
    // Small blocks start a little way in, so that pages do not compete for the same cache lines.
    uint64_t offset = stride <= 64 ? 3 * stride : stride <= 512 ? stride : 0;
    struct run run = {start + offset, stride >= HUGE_BLOCK ? size : stride,
                      .count = pages_field(&heap->pages, slice + layout->slice_capacity, 2)};
    bool is_free[SLICE_BYTES / WORD];
    if (stride < WORD || stride % WORD || !run.count || run.count > COUNT_OF(is_free) ||
        offset + run.stride * run.count > size || (run.count > 1 && size > SEGMENT_BYTES))
        return;
    memset(is_free, 0, run.count);
    const int32_t lists[] = {layout->slice_free, layout->slice_local_free,
                             layout->slice_thread_free};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        blocks_mark_free(&heap->blocks, run, heap_word(heap, slice + lists[i]) & ~LIST_FLAGS,
                         is_free);
    blocks_add(&heap->blocks, run, is_free);
}

uint64_t mimalloc_scan_segment(struct heap *heap, remote_address start, remote_address limit)
{
    const struct layout *layout = &heap->python.layout;
    if (start % SEGMENT_BYTES)
        return 0;
    uint64_t size = heap_word(heap, start + layout->segment_size),
             count = heap_word(heap, start + layout->segment_slice_count);
    if (!count || size > limit - start || size % SLICE_BYTES || size / SLICE_BYTES != count)
        return 0;
    for (uint64_t i = 0, length; i < MIN(count, SEGMENT_BYTES / SLICE_BYTES); i += length) {
        remote_address slice = start + layout->segment_slices + i * layout->slice_size;
        length = pages_field(&heap->pages, slice + layout->slice_count, 4);
        if (!length || length > count - i ||
            pages_field(&heap->pages, slice + layout->slice_offset, 4))
            length = 1; // it is changing
        else if (i)
            scan_page(heap, slice, start + i * SLICE_BYTES, length * SLICE_BYTES);
    }
    return size;
}
