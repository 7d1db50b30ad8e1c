#include "cpython/snapshot.h"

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

void snapshot_init(struct snapshot *snapshot, size_t pool_size)
{
    *snapshot = (struct snapshot){.pool = allocate(pool_size, 1), pool_size};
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
    snapshot->taken = snapshot->pool_used = snapshot->late_reads = 0;
    snapshot->searchable = snapshot->searchable_end = snapshot->cursor = 0;
}

// A copy starts at the same place in a cache line as its original. Zen 3 moves one that lies a few
// bytes further on so slowly that its two ends are no longer from one moment.
//
// When the pool is full the region is empty, and so is its view.
static struct region make_region(struct snapshot *snapshot, remote_address address, size_t size)
{
    size_t start = snapshot->pool_used;
    start += (address - (uintptr_t)(snapshot->pool + start)) % CACHE_LINE;
    if (start > snapshot->pool_size || size > snapshot->pool_size - start)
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
    struct region *regions = snapshot->regions.items;
    size_t first = snapshot->taken, end = snapshot->taken = snapshot->regions.count;
    first += snapshot->memory->gather(snapshot->memory, regions + first, end - first);
    while (first < end)
        regions[first++].size = 0;
}

struct view snapshot_view(const struct snapshot *snapshot, size_t index)
{
    if (index >= snapshot->taken)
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
    if (snapshot->late_reads && holds(&regions[snapshot->last_late], address, size))
        return &regions[snapshot->last_late];
    size_t first =
        MAX(snapshot->searchable + SEARCH_WINDOW / 4, snapshot->cursor) - SEARCH_WINDOW / 4;
    for (size_t i = first; i < MIN(first + SEARCH_WINDOW, snapshot->searchable_end); i++)
        if (holds(&regions[i], address, size))
            return &regions[snapshot->cursor = i];
    return NULL;
}

struct view snapshot_fetch(struct snapshot *snapshot, remote_address address, size_t size,
                           size_t before)
{
    const struct region *region = search(snapshot, address, size);
    if (!region) {
        snapshot->late_reads++;
        snapshot->last_late = snapshot_add(snapshot, address - before, before + size);
        snapshot_take(snapshot);
        region = array_last(&snapshot->regions);
        if (!region->size)
            return (struct view){0};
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
