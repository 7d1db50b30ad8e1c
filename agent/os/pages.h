// A process's address space, for a reader of all of it. Reading a page that is swapped out or was
// never touched would bring it in, so this reads only those that the kernel says are there.
#pragma once

#include "common/array.h"
#include "common/buffer.h"
#include "common/map.h"
#include "os/memory.h"

#define CACHED_PAGES 2048

// Private mappings. Neighbours with no file are joined.
struct area {
    remote_address start, end;
    enum area_kind {
        AREA_ANONYMOUS,
        AREA_MAIN_HEAP,
        AREA_VARIABLES, // a writable part of a file
        AREA_CONSTANTS, // any other
    } kind;
    const char *path;
    int64_t private_bytes;
};

struct footprint {
    int64_t private_bytes, file_bytes, shared_bytes; // which add up to its resident memory
    int64_t swapped_bytes;
};

struct pages {
    struct memory memory; // with no cache; it also reads the pages of private files
    struct memory *process;
    int pagemap_fd;
    struct buffer text;
    ARRAY(struct area) areas; // by address
    struct footprint footprint;

    ARRAY(struct residency { uint64_t bits[8]; }) residencies; // each of 512 pages
    struct map residency_indexes;                              // plus 1
    uint64_t cached[CACHED_PAGES];                             // the numbers of those pages
    uint8_t *cache;
    struct page_load {
        uint64_t end;  // the number of the page after its last
        size_t wanted; // how many it would have taken
    } recent_loads[16];
    size_t loads;
};

// Notes which pages are resident now. Sets errno on failure. Finish it either way.
MUST_CHECK bool pages_init(struct pages *pages, pid_t pid, struct memory *process);
void pages_fini(struct pages *pages);

// These two are of private memory, as it was at the start.
uint64_t pages_resident_bytes(const struct pages *pages, remote_address start, uint64_t size);
// The first resident page from `start`, which is a page's; or `end`.
remote_address pages_find_resident(const struct pages *pages, remote_address start,
                                   remote_address end);
const struct area *pages_find_area(const struct pages *pages, remote_address address); // or null

void pages_load(struct pages *pages, uint64_t number); // for pages_word()
// Has the range read anew when it is next wanted.
void pages_forget(struct pages *pages, remote_address start, uint64_t size);

// The aligned word that holds this address, through the cache. 0 unless it is in private memory.
static inline uint64_t pages_word(struct pages *pages, remote_address address)
{
    uint64_t number = address / PAGE_BYTES, word;
    if (pages->cached[number % CACHED_PAGES] != number)
        pages_load(pages, number);
    memcpy(&word, pages->cache + (address & ~UINT64_C(7)) % ((uint64_t)CACHED_PAGES * PAGE_BYTES),
           sizeof word);
    return word;
}

// A field of fewer than 8 bytes.
static inline uint32_t pages_field(struct pages *pages, remote_address address, size_t size)
{
    return pages_word(pages, address) >> address % 8 * 8 & ((UINT64_C(1) << size * 8) - 1);
}
