// glibc's malloc. A heap is a chain of chunks, each with its size in the second word of its header,
// and a bit there that says whether the chunk before is in use. A large chunk has its own mapping.
#include "heap/allocators.h"

#define HEADER_SIZE 16
#define MIN_CHUNK_SIZE 32
#define MAX_CHUNK_SIZE (UINT64_C(1) << 40)
#define THREAD_HEAP_BYTES (64 * MIB)
#define MAX_ARENA_OFFSET 64
#define MAX_PREAMBLE_BYTES (16 * KIB) // before a heap's first chunk
#define CHUNKS_OF_A_CHAIN 8           // which other data is unlikely to imitate

enum {
    PREVIOUS_IS_IN_USE = 1,
    IS_A_MAPPING = 2,
    FLAGS = 7,
};

// 0 if there can be none.
static uint64_t size_of_chunk(struct heap *heap, remote_address chunk)
{
    uint64_t word = heap_word(heap, chunk + WORD), size = word & ~(uint64_t)FLAGS;
    return word & IS_A_MAPPING || size % HEADER_SIZE || size < MIN_CHUNK_SIZE ||
                   size > MAX_CHUNK_SIZE
               ? 0
               : size;
}

static bool is_in_use(struct heap *heap, remote_address chunk, uint64_t size)
{
    return heap_word(heap, chunk + size + WORD) & PREVIOUS_IS_IN_USE;
}

static bool starts_a_chain(struct heap *heap, remote_address chunk, remote_address end)
{
    for (int i = 0; i < CHUNKS_OF_A_CHAIN && chunk != end; i++) {
        uint64_t size = size_of_chunk(heap, chunk);
        // A free chunk repeats its size at its end.
        if (!size || size > end - chunk ||
            (chunk + size < end && !is_in_use(heap, chunk, size) &&
             heap_word(heap, chunk + size) != size))
            return false;
        chunk += size;
    }
    return true;
}

// The first from `start`, or else `limit`.
static remote_address find_chain(struct heap *heap, remote_address start, remote_address limit,
                                 remote_address end)
{
    for (; start < limit && heap_spend(heap, 1); start += HEADER_SIZE) {
        if (start % PAGE_BYTES == 0)
            start = pages_find_resident(&heap->pages, start, end);
        if (start < limit && starts_a_chain(heap, start, end))
            return start;
    }
    return limit;
}

// The chain breaks where chunks were joined or split as we read them, and where a header is in
// swap.
static void walk_heap(struct heap *heap, remote_address start, remote_address end)
{
    remote_address chunk = find_chain(heap, start, end, end);
    while (chunk + MIN_CHUNK_SIZE <= end && heap_spend(heap, 1)) {
        uint64_t size = size_of_chunk(heap, chunk);
        // The heap may have grown since its end was read.
        if (!size || (size > end - chunk && is_in_use(heap, chunk, size) &&
                      !size_of_chunk(heap, chunk + size))) {
            chunk = find_chain(heap, chunk + HEADER_SIZE, end, end);
            continue;
        }
        if (is_in_use(heap, chunk, size))
            blocks_add(&heap->blocks,
                       (struct run){chunk + HEADER_SIZE, MIN(size, end - chunk - HEADER_SIZE), true,
                                    .count = 1},
                       NULL);
        chunk += size;
    }
}

uint64_t glibc_scan_main_heap(struct heap *heap, remote_address start, remote_address limit)
{
    // Other allocators use that area too.
    remote_address preamble_end = MIN(start + MAX_PREAMBLE_BYTES, limit);
    if (find_chain(heap, start, preamble_end, limit) == preamble_end)
        return 0;
    heap->has_glibc_heap = heap->knows_malloc = true;
    walk_heap(heap, start, limit);
    return limit - start;
}

// It starts with its arena's address, the heap before it, its size, and how much of it is mapped.
uint64_t glibc_scan_thread_heap(struct heap *heap, remote_address start, remote_address limit)
{
    if (start % THREAD_HEAP_BYTES)
        return 0;
    uint64_t arena_offset = heap_word(heap, start) % THREAD_HEAP_BYTES,
             size = heap_word(heap, start + 2 * WORD), mapped = heap_word(heap, start + 3 * WORD);
    if (!arena_offset || arena_offset > MAX_ARENA_OFFSET || !size || size > mapped ||
        mapped > THREAD_HEAP_BYTES || (size | mapped) % PAGE_BYTES ||
        heap_word(heap, start + WORD) % THREAD_HEAP_BYTES)
        return 0;
    walk_heap(heap, start + 4 * WORD, start + MIN(size, limit - start));
    return MIN(mapped, limit - start);
}

uint64_t glibc_scan_mapping(struct heap *heap, remote_address start, remote_address limit)
{
    uint64_t size = heap_word(heap, start + WORD) - IS_A_MAPPING;
    if (heap_word(heap, start) || !size || size % PAGE_BYTES || size > MAX_CHUNK_SIZE)
        return 0;
    size = MIN(size, limit - start);
    blocks_add(&heap->blocks, (struct run){start + HEADER_SIZE, size - HEADER_SIZE, .count = 1},
               NULL);
    return size;
}
