#include "heap/scan.h"

#include "heap/allocators.h"

// Far into memory that we do not know, such as another allocator's, few pages are tried.
#define LONG_UNKNOWN_BYTES (4 * MIB)
#define LEAP_BYTES (128 * KIB) // half of the smallest arena

static uint64_t scan_at(struct heap *heap, const struct area *area, remote_address start)
{
    uint64_t size = 0;
    if (area->kind == AREA_MAIN_HEAP && !heap->has_glibc_heap &&
        start == pages_find_resident(&heap->pages, area->start, area->end))
        size = glibc_scan_main_heap(heap, start, area->end);
    size = size ? size : glibc_scan_mapping(heap, start, area->end);
    size = size ? size : glibc_scan_thread_heap(heap, start, area->end);
    size = size || heap->has_glibc_heap ? size : musl_scan_group(heap, start, area->end);
    size = size ? size
           : heap->python.layout.pool_size != ABSENT
               ? pymalloc_scan_pool(heap, start, area->end)
               : mimalloc_scan_segment(heap, start, area->end);
    heap->allocator_bytes += pages_resident_bytes(&heap->pages, start, size);
    return size;
}

static void scan_area(struct heap *heap, const struct area *area)
{
    uint64_t unknown_bytes = 0; // resident ones: most of a thread's stack is no reason to leap
    for (remote_address at = area->start;
         (at = pages_find_resident(&heap->pages, at, area->end)) < area->end &&
         heap_spend(heap, 1);) {
        uint64_t size = scan_at(heap, area, at);
        if (size) {
            at += size;
            unknown_bytes = 0;
            continue;
        }
        remote_address next = (at / LEAP_BYTES + 1) * LEAP_BYTES;
        if (unknown_bytes < LONG_UNKNOWN_BYTES || next >= area->end ||
            pages_resident_bytes(&heap->pages, at, next + PAGE_BYTES - at) <
                next + PAGE_BYTES - at ||
            pymalloc_has_pool(heap, next, area->end))
            next = at + PAGE_BYTES;
        if (heap->unknown.count && array_last(&heap->unknown)->end == at)
            array_last(&heap->unknown)->end = next;
        else
            array_push(&heap->unknown, (struct unknown_memory){at, next});
        unknown_bytes += next - at;
        at = next;
    }
}

void heap_scan(struct heap *heap)
{
    array_each(area, &heap->pages.areas)
        if (area->kind <= AREA_MAIN_HEAP)
            scan_area(heap, area);
    blocks_index(&heap->blocks);
}
