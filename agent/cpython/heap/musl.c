// musl's malloc, from 1.2.1. A group has up to 32 slots of one size, and is a mapping of its own or
// a slot of a larger group. Its first word points to a record elsewhere, which points back at it
// and says which slots are free.
#include "heap/allocators.h"

#define UNIT 16        // of sizes and offsets; also a group's header
#define SLOT_TRAILER 4 // the next slot's header
#define MAX_NESTING 8

// Records fill pages of their own, after a header that ends with their count.
#define RECORD_SIZE 40
#define RECORD_PAGE_SIZE 4096
#define RECORD_PAGE_HEADER_SIZE 24

// In a record.
enum {
    RECORD_GROUP = 16,
    RECORD_AVAILABLE = 24, // a bit for each slot
    RECORD_FREED = 28,     // the same
    RECORD_SHAPE = 32,
};

// In the top three bits of the third byte before a slot.
enum {
    HOLDS_A_GROUP = 6,
    IS_OFFSET = 7, // by as many units as the last two bytes say
};

struct group {
    remote_address start;
    uint64_t stride, mapped_bytes;
    uint32_t count, free_slots;
};

// The slots of each class, in units.
static const uint16_t slot_sizes[] = {
    1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
    36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
    584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};

static bool is_a_record(struct heap *heap, remote_address address)
{
    remote_address first = address - address % RECORD_PAGE_SIZE + RECORD_PAGE_HEADER_SIZE;
    return address >= first && (address - first) % RECORD_SIZE == 0 &&
           pages_find_area(&heap->pages, address) &&
           heap_word(heap, first - WORD) ==
               (RECORD_PAGE_SIZE - RECORD_PAGE_HEADER_SIZE) / RECORD_SIZE;
}

static bool read_group(struct heap *heap, remote_address start, struct group *group)
{
    remote_address record = heap_word(heap, start);
    if (!is_a_record(heap, record) || heap_word(heap, record + RECORD_GROUP) != start)
        return false;
    uint64_t shape = heap_word(heap, record + RECORD_SHAPE);
    unsigned class = shape >> 6 & 63;
    bool can_be_freed = shape >> 5 & 1;
    *group = (struct group){
        start,
        .mapped_bytes = (shape >> 12) * 4096,
        .count = (shape & 31) + 1,
        .free_slots = pages_field(&heap->pages, record + RECORD_AVAILABLE, 4) |
                      pages_field(&heap->pages, record + RECORD_FREED, 4),
    };
    if (group->count == 1 && group->mapped_bytes)
        group->stride = group->mapped_bytes - UNIT;
    else if (class < COUNT_OF(slot_sizes))
        group->stride = (uint64_t)UNIT * slot_sizes[class];
    return can_be_freed && group->stride && !((uint64_t)group->free_slots >> group->count);
}

static unsigned tag_of(struct heap *heap, remote_address slot)
{
    return pages_field(&heap->pages, slot - SLOT_TRAILER, 4) >> 13 & 7;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as MAX_NESTING
static void add_slots(struct heap *heap, struct group group, remote_address limit, int depth)
{
    for (uint32_t i = 0; i < group.count && heap_spend(heap, 1); i++) {
        remote_address start = group.start + UNIT + i * group.stride,
                       end = MIN(start + group.stride, limit);
        if (group.free_slots >> i & 1)
            continue;
        // A block starts further in each time, so that its address is not soon used again.
        if (tag_of(heap, start) == IS_OFFSET)
            start += (uint64_t)UNIT * (pages_field(&heap->pages, start - SLOT_TRAILER, 4) >> 16);
        struct group inner;
        if (start >= end)
            continue;
        if (tag_of(heap, start) != HOLDS_A_GROUP)
            blocks_add(&heap->blocks, (struct run){start, end - start, .count = 1}, NULL);
        else if (depth < MAX_NESTING && read_group(heap, start, &inner))
            add_slots(heap, inner, end, depth + 1);
    }
}

uint64_t musl_scan_group(struct heap *heap, remote_address start, remote_address limit)
{
    struct group group;
    if (!read_group(heap, start, &group) || !group.mapped_bytes ||
        group.mapped_bytes > limit - start ||
        UNIT + group.count * group.stride > group.mapped_bytes)
        return 0;
    heap->knows_malloc = true;
    add_slots(heap, group, start + group.mapped_bytes, 0);
    return group.mapped_bytes;
}
