#include "cpython/snapshot.h"

#define POOL_SIZE (32 * MIB) // address space; pages count only once touched
#define CACHE_LINE 64
#define SEARCH_WINDOW 48
#define JOINABLE 8
#define MAX_JOINED_GAP 1024

void extents_add(extents *list, struct extent extent)
{
    for (size_t i = list->count; i-- > 0 && list->count - i <= JOINABLE;) {
        struct extent *other = &list->items[i];
        remote_address start = MIN(other->address, extent.address);
        size_t size = MAX(other->address + other->size, extent.address + extent.size) - start;
        if (size <= other->size + extent.size + MAX_JOINED_GAP && size <= PAGE_BYTES) {
            *other = (struct extent){start, size};
            return;
        }
    }
    array_push(list, extent);
}

void snapshot_init(struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){.pool = allocate(POOL_SIZE, 1)};
}

void snapshot_fini(struct snapshot *snapshot)
{
    array_fini(&snapshot->regions);
    array_fini(&snapshot->used);
    free(snapshot->pool);
}

void snapshot_begin(struct snapshot *snapshot, struct memory *memory)
{
    snapshot->memory = memory;
    snapshot->regions.count = snapshot->used.count = 0;
    snapshot->copied = snapshot->pool_used = 0;
    snapshot->searchable = snapshot->searchable_end = snapshot->cursor = 0;
    snapshot->fetched_late = false;
}

// A copy starts at the same place in a cache line as its original. Zen 3 moves one that lies a few
// bytes further on so slowly that its two ends are no longer from one moment.
//
// When the pool is full the region is empty, and so is its view.
static struct region make_region(struct snapshot *snapshot, remote_address address, size_t size)
{
    size_t start = snapshot->pool_used;
    start += (address - (uintptr_t)(snapshot->pool + start)) % CACHE_LINE;
    if (start > POOL_SIZE || size > POOL_SIZE - start)
        return (struct region){address, 0, snapshot->pool};
    snapshot->pool_used = start + size;
    return (struct region){address, size, snapshot->pool + start};
}

size_t snapshot_add(struct snapshot *snapshot, remote_address address, size_t size)
{
    array_push(&snapshot->regions, make_region(snapshot, address, size));
    return snapshot->regions.count - 1;
}

void snapshot_add_likely(struct snapshot *snapshot, const extents *likely)
{
    snapshot->searchable = snapshot->cursor = snapshot->regions.count;
    array_each(extent, likely)
        snapshot_add(snapshot, extent->address, extent->size);
    snapshot->searchable_end = snapshot->regions.count;
}

void snapshot_take(struct snapshot *snapshot)
{
    snapshot->copied = snapshot->memory->gather(snapshot->memory, snapshot->regions.items,
                                                snapshot->regions.count);
    snapshot->searchable_end = MIN(snapshot->searchable_end, snapshot->copied);
}

struct view snapshot_view(const struct snapshot *snapshot, size_t index)
{
    if (index >= snapshot->copied)
        return (struct view){0};
    return (struct view){snapshot->regions.items[index].copy, snapshot->regions.items[index].size};
}

struct view snapshot_read_now(struct snapshot *snapshot, remote_address address, size_t size)
{
    struct region region = make_region(snapshot, address, size);
    bool copied = snapshot->memory->gather(snapshot->memory, &region, 1) == 1;
    return (struct view){region.copy, copied ? region.size : 0};
}

static bool holds(const struct region *region, remote_address address, size_t size)
{
    return region->size >= size && address - region->address <= region->size - size;
}

// Walks repeat their order, so what is wanted is nearly always just after the last find.
static const struct region *search(struct snapshot *snapshot, remote_address address, size_t size)
{
    const struct region *regions = snapshot->regions.items;
    if (snapshot->fetched_late && holds(array_last(&snapshot->regions), address, size))
        return array_last(&snapshot->regions);
    size_t first =
        MAX(snapshot->searchable + SEARCH_WINDOW / 4, snapshot->cursor) - SEARCH_WINDOW / 4;
    for (size_t i = first; i < MIN(first + SEARCH_WINDOW, snapshot->searchable_end); i++)
        if (holds(&regions[i], address, size))
            return &regions[snapshot->cursor = i];
    return NULL;
}

struct view snapshot_fetch(struct snapshot *snapshot, remote_address address, size_t size,
                           size_t before, bool *was_foreseen)
{
    const struct region *region = search(snapshot, address, size);
    *was_foreseen = region && region < snapshot->regions.items + snapshot->searchable_end;
    if (!region) {
        struct view copy = snapshot_read_now(snapshot, address - before, before + size);
        if (!copy.size)
            return copy;
        array_push(&snapshot->regions,
                   (struct region){address - before, copy.size, (void *)copy.bytes});
        snapshot->fetched_late = true;
        region = array_last(&snapshot->regions);
    }
    extents_add(&snapshot->used, (struct extent){address, size});
    return view_from((struct view){region->copy, region->size}, address - region->address);
}

void snapshot_remember(const struct snapshot *snapshot, extents *likely)
{
    likely->count = 0;
    array_each(extent, &snapshot->used)
        array_push(likely, *extent);
}
