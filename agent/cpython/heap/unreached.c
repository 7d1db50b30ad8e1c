#include "heap/unreached.h"

#define WAS_UNREACHED 0x80 // a mark

// While they have no owner, their `bytes` count the references to them from each other.
struct counting {
    struct owners *owners;
    ARRAY(uint32_t) raw_blocks; // in the order met
};

static bool is_unreached(const struct owners *owners, uint32_t id)
{
    return !owners->parents[id] && owners_is_object(owners, id);
}

static void count_reference(void *context, const struct reference *reference)
{
    struct counting *counting = context;
    struct owners *owners = counting->owners;
    uint32_t id = owners_resolve(owners, reference, &(struct block){0});
    if (!id || owners->parents[id] || id >= owners->heap->blocks.scanned_count)
        return;
    if (owners_is_object(owners, id))
        owners->bytes[id]++;
    else if (reference->role == TO_ANYTHING && !owners->bytes[id]++)
        array_push(&counting->raw_blocks, id);
}

// Sets aside those that have changed, without following them, and counts the others' references.
static void count_references(struct owners *owners, uint32_t changed, bool is_second_search)
{
    struct heap *heap = owners->heap;
    struct blocks *blocks = &heap->blocks;
    struct counting counting = {.owners = owners};
    struct reference_sink sink = {heap, count_reference, .context = &counting};
    for (uint32_t id = 1; id < blocks->scanned_count; id++) {
        if (!is_unreached(owners, id))
            continue;
        struct block block = blocks_get(blocks, id);
        if (!owners_is_as_scanned(owners, block) ||
            (is_second_search && !(blocks->marks.items[id] & WAS_UNREACHED))) {
            owners->bytes[id] = 0;
            owners_claim(owners, changed, id);
            continue;
        }
        blocks->marks.items[id] |= WAS_UNREACHED;
        const struct heap_type *type =
            references_of_object(&sink, block, owners_object_in(owners, block));
        if (type)
            count_reference(&counting, &(struct reference){type->address, .role = TO_AN_OBJECT});
    }
    owners->visited = owners->count;
    for (size_t i = 0; i < counting.raw_blocks.count; i++)
        references_of_raw_block(&sink, blocks_get(blocks, counting.raw_blocks.items[i]));
    array_each(id, &counting.raw_blocks)
        owners->bytes[*id] = 0;
    array_fini(&counting.raw_blocks);
    map_fini(&sink.buffer_classes);
}

static uint32_t add_root(struct roots *roots, struct owners *owners, Wire__Census__Reach reach,
                         const char *path)
{
    const struct root *root = roots_add(roots, owners, (struct root){.reach = reach, path});
    return root ? root->id : NO_BLOCK;
}

static uint64_t bytes_since(const struct owners *owners, uint32_t root, size_t first)
{
    uint64_t bytes = owners->bytes[root];
    for (size_t i = first; i < owners->count; i++)
        bytes += owners->bytes[owners->order[i]];
    return bytes;
}

uint64_t unreached_classify(struct roots *roots, struct owners *owners, bool is_second_search)
{
    struct heap *heap = owners->heap;
    uint32_t changed = add_root(roots, owners, WIRE__CENSUS__REACH__CHANGING, PATH_OF_CHANGES),
             immortal = add_root(roots, owners, WIRE__CENSUS__REACH__BY_C, "<the interpreter>"),
             lost = add_root(roots, owners, WIRE__CENSUS__REACH__LOST, "<lost references>"),
             cycles = add_root(roots, owners, WIRE__CENSUS__REACH__CYCLES, "<uncollected cycles>");
    if (!cycles)
        return 0;
    pages_forget(&heap->pages, 0, UINT64_MAX);
    count_references(owners, changed, is_second_search);

    size_t first = owners->count;
    for (uint32_t id = 1; id < heap->blocks.scanned_count; id++) {
        if (!is_unreached(owners, id))
            continue;
        uint64_t known = owners->bytes[id],
                 all = heap_count_references(
                     &heap->types, owners_object_in(owners, blocks_get(&heap->blocks, id)));
        if (known)
            owners->bytes[id] = 0;
        if (all > known)
            owners_claim(owners, all >= IMMORTAL ? immortal : lost, id);
    }
    owners_spread(owners);
    uint64_t lost_bytes = bytes_since(owners, lost, first);
    for (uint32_t id = 1; id < heap->blocks.scanned_count; id++)
        if (is_unreached(owners, id))
            owners_claim(owners, cycles, id);
    owners_spread(owners);
    return lost_bytes;
}
