#include "heap/owners.h"

#include "cpython/object.h"

#include <math.h>

#define SORTED_LEVEL 65536 // from this size, reading in order of address saves system calls
#define RADIX_BITS 11
#define LARGE_LEAF (16 * KIB)
#define MAX_SECONDS (1 << 20)
#define MAX_POOLED_SIZE 512
#define MAX_ALIGNMENT 4096
#define MAX_HEADER_SIZE 64
#define MAX_DOUBTS 65536
#define SAMPLE_SIZE 2048
#define NESTED_SAMPLE_SIZE 32
#define HAS_MOVED 1 // the mark of an adopted table whose pages are newer than our list of them

static void take_reference(void *context, const struct reference *reference)
{
    struct owners *owners = context;
    owners_follow(owners, owners->current, *reference);
}

void owners_init(struct owners *owners, struct heap *heap, bool follows_objects)
{
    // Most of these pages are never touched.
    size_t count = heap->blocks.max_count;
    *owners = (struct owners){
        heap,
        {heap, take_reference, owners, .skips_objects = !follows_objects},
        .parents = allocate(count, sizeof(uint32_t)),
        .bytes = follows_objects ? allocate(count, sizeof(uint64_t)) : NULL,
        .weights = heap->blocks.are_numbered ? NULL : allocate(count, sizeof(float)),
        .second_step = heap->blocks.scanned_count / MAX_SECONDS + 1,
        .order = allocate(count, sizeof(uint32_t)),
    };
    owners->seconds = allocate(count / owners->second_step + 1, sizeof(uint32_t));
}

void owners_fini(struct owners *owners)
{
    array_each(kind, &owners->heap->blocks.kinds)
        *kind = *kind & IS_A_PART ? KIND_RAW : *kind;
    array_each(type, &owners->heap->types.all)
        (*type)->instance = NO_BLOCK;
    map_fini(&owners->sink.buffer_classes);
    free(owners->parents);
    free(owners->bytes);
    free(owners->weights);
    free(owners->seconds);
    free(owners->order);
    array_fini(&owners->raw_blocks);
    array_fini(&owners->doubts);
    array_fini(&owners->part_bytes);
}

uint32_t owners_add_root(struct owners *owners)
{
    uint32_t id = blocks_adopt(&owners->heap->blocks, (struct block){0}, KIND_RAW);
    if (id) {
        owners->parents[id] = id;
        owners->order[owners->count++] = id;
    }
    if (id && owners->weights)
        owners->weights[id] = 1;
    return id;
}

remote_address owners_object_in(const struct owners *owners, struct block block)
{
    const struct heap *heap = owners->heap;
    return block.start + heap->types.kinds.items[owners_kind(owners, block.id)].prefix +
           heap->blocks.debug_prefix;
}

uint64_t owners_own_bytes(const struct owners *owners, uint32_t id)
{
    const struct blocks *blocks = &owners->heap->blocks;
    struct block block = blocks_get(blocks, id);
    bool is_new = id >= blocks->scanned_count && blocks->marks.items[id] == HAS_MOVED;
    uint64_t bytes = is_new ? block.size : blocks_resident_bytes(blocks, block);
    return owners->weights ? (uint64_t)((double)bytes * owners->weights[id]) : bytes;
}

// Where malloc is not one that we know, a large object is found only when something refers to it.
static uint32_t adopt_object(struct heap *heap, remote_address object)
{
    const struct layout *layout = &heap->python.layout;
    const struct area *area = pages_find_area(&heap->pages, object);
    const struct heap_type *type =
        area && area->kind <= AREA_MAIN_HEAP && pages_resident_bytes(&heap->pages, object, 1)
            ? heap_type_of(&heap->types, object)
            : NULL;
    if (!type)
        return NO_BLOCK;
    struct kind *kind = &heap->types.kinds.items[type->kind];
    uint64_t item_size = heap_word(heap, type->address + layout->type_item_size),
             length = heap_word(heap, object + layout->object_length);
    if (type->flags & OBJECT_TEXT)
        item_size = heap_word(heap, object + layout->text_state) >> layout->text_kind_shift & 7;
    else if (type->flags & OBJECT_INTEGER)
        length = (uint32_t)abs((int32_t)length) >> layout->integer_length_shift;
    uint64_t size = type->basic_size + (length < area->end - object ? item_size * length : 0),
             prefix = kind->prefix + heap->blocks.debug_prefix;
    struct block block = {object - prefix, .size = prefix + MIN(size, area->end - object)};
    size_t count = heap->blocks.kinds.count;
    block.id = blocks_adopt(&heap->blocks, block, type->kind);
    if (block.id == count) {
        kind->count++;
        kind->bytes += blocks_resident_bytes(&heap->blocks, block);
    }
    return block.id;
}

// A table that the scan did not see has moved since, or is of an allocator that we do not know.
static uint32_t adopt_part(struct heap *heap, const struct reference *reference)
{
    const struct area *area = pages_find_area(&heap->pages, reference->target);
    if (reference->size <= MAX_POOLED_SIZE / 8 || (area && area->kind > AREA_MAIN_HEAP) ||
        reference->size > (uint64_t)heap->pages.footprint.private_bytes * 1024)
        return NO_BLOCK;
    uint32_t id = blocks_adopt(
        &heap->blocks, (struct block){reference->target, .size = reference->size}, KIND_RAW);
    if (id && reference->role == TO_A_TABLE && heap->knows_malloc &&
        reference->size < (uint64_t)heap->pages.footprint.private_bytes)
        heap->blocks.marks.items[id] = HAS_MOVED;
    return id;
}

static uint16_t look_at(struct heap *heap, struct block block)
{
    const struct heap_type *type =
        heap_find_object(&heap->types, block.start, block.size, &(remote_address){0});
    return type ? type->kind : KIND_RAW;
}

static bool fits(const struct owners *owners, const struct reference *reference, struct block block)
{
    bool is_to_a_part = reference->role == TO_A_TABLE || reference->role == TO_A_BUFFER;
    if (owners_is_object(owners, block.id))
        return !is_to_a_part && reference->target == owners_object_in(owners, block);
    // The padding beside a short field may be half of an old pointer, which then points anywhere.
    bool is_plausible = reference->role == TO_ANYTHING && reference->target % WORD == 0 &&
                        reference->target - block.start <= MAX_ALIGNMENT;
    return (is_to_a_part || is_plausible) && owners_kind(owners, block.id) != KIND_FREE;
}

uint32_t owners_resolve(struct owners *owners, const struct reference *reference,
                        struct block *block)
{
    struct heap *heap = owners->heap;
    if (!blocks_find(&heap->blocks, reference->target, block)) {
        uint32_t id = reference->role == TO_A_TABLE || reference->role == TO_A_BUFFER
                          ? adopt_part(heap, reference)
                      : heap->knows_malloc ? NO_BLOCK
                                           : adopt_object(heap, reference->target);
        *block = id ? blocks_get(&heap->blocks, id) : (struct block){0};
    } else if (!block->id) {
        block->id = blocks_adopt(&heap->blocks, *block, look_at(heap, *block));
    }
    if (fits(owners, reference, *block))
        return block->id;
    if (!block->id || reference->role == TO_ANYTHING || owners->parents[block->id] ||
        block->size > MAX_POOLED_SIZE)
        return NO_BLOCK;
    // It may have been put to a new use since the scan.
    uint16_t *kind = &heap->blocks.kinds.items[block->id], scanned = *kind;
    *kind = reference->role == TO_AN_OBJECT ? look_at(heap, *block) : KIND_RAW;
    if (fits(owners, reference, *block))
        return block->id;
    *kind = scanned;
    return NO_BLOCK;
}

static void claim_part(struct owners *owners, uint32_t parent, uint32_t id,
                       enum reference_role role)
{
    uint16_t kind = owners_kind(owners, parent) & ~IS_A_PART;
    uint64_t bytes = owners_own_bytes(owners, id);
    owners->heap->blocks.kinds.items[id] = kind | IS_A_PART;
    array_extend_to(&owners->part_bytes, kind);
    owners->part_bytes.items[kind] += bytes;
    if (kind != KIND_RAW)
        *(role == TO_A_TABLE ? &owners->table_bytes : &owners->buffer_bytes) += bytes;
    if (id >= owners->heap->blocks.scanned_count &&
        !blocks_find(&owners->heap->blocks, blocks_get(&owners->heap->blocks, id).start,
                     &(struct block){0}))
        owners->foreign_bytes += bytes;
    if (owners->bytes)
        owners->bytes[role == TO_ANYTHING ? id : parent] += bytes;
}

static void claim_object(struct owners *owners, uint32_t parent, struct block block)
{
    const struct heap *heap = owners->heap;
    uint64_t bytes = owners->weights || block.size >= LARGE_LEAF
                         ? owners_own_bytes(owners, block.id)
                         : block.size;
    bool is_listed = block.size >= LARGE_LEAF ||
                     heap->types.kinds.items[owners_kind(owners, block.id)].form != FORM_LEAF;
    owners->bytes[is_listed ? block.id : parent] += bytes;
    if (is_listed)
        owners->order[owners->count++] = block.id;
}

void owners_claim(struct owners *owners, uint32_t parent, uint32_t id)
{
    owners->parents[id] = parent;
    claim_object(owners, parent, blocks_get(&owners->heap->blocks, id));
}

// What a sample of items shares is not there once for each of them.
static float weigh(struct owners *owners, uint32_t parent, const struct reference *reference,
                   bool is_object)
{
    uint64_t references =
        is_object ? heap_count_references(&owners->heap->types, reference->target) : 1;
    return fmaxf(
        owners->weights[parent] * (float)(1 + reference->weight) / (float)MAX(references, 1), 1);
}

// A short field, such as an empty string's, can overwrite the low end of an old pointer.
static bool is_doubtful(const struct reference *guess, struct block block)
{
    return guess->target - block.start > MAX(MAX_HEADER_SIZE, block.size / 8);
}

uint32_t owners_follow(struct owners *owners, uint32_t parent, struct reference reference)
{
    struct block block;
    uint32_t id = owners_resolve(owners, &reference, &block);
    bool is_object = owners_is_object(owners, id);
    if (!id || (is_object && owners->sink.skips_objects))
        return NO_BLOCK;
    bool is_a_guess = !is_object && reference.role == TO_ANYTHING;
    if (owners->parents[id] && (is_a_guess || owners_kind(owners, id) != KIND_RAW)) {
        if (owners->notes_seconds && is_object && owners->parents[id] != parent &&
            id % owners->second_step == 0 && !owners->seconds[id / owners->second_step])
            owners->seconds[id / owners->second_step] = parent;
        return NO_BLOCK;
    }
    if (is_a_guess && is_doubtful(&reference, block) && owners->doubts.count < MAX_DOUBTS) {
        reference.target = block.start;
        array_push(&owners->doubts, (struct doubt){parent, reference});
        return NO_BLOCK;
    }
    owners->parents[id] = parent;
    if (owners->weights)
        owners->weights[id] = weigh(owners, parent, &reference, is_object);
    if (is_object)
        claim_object(owners, parent, block);
    else if (is_a_guess)
        array_push(&owners->raw_blocks, id);
    else
        claim_part(owners, parent, id, reference.role);
    return id;
}

void owners_visit(struct owners *owners, uint32_t id)
{
    struct block block = blocks_get(&owners->heap->blocks, id);
    owners->current = id;
    if (owners->weights)
        owners->sink.max_sample = owners->weights[id] > 2 ? NESTED_SAMPLE_SIZE : SAMPLE_SIZE;
    if (owners_is_object(owners, id)) {
        struct heap_type *type =
            references_of_object(&owners->sink, block, owners_object_in(owners, block));
        if (!type)
            owners->heap->blocks.kinds.items[id] = KIND_FREE;
        else if (!type->instance)
            type->instance = id;
    } else if (block.start) {
        references_of_raw_block(&owners->sink, block);
    }
}

static void sort_ids(uint32_t *ids, size_t count)
{
    uint32_t *spare = allocate(count, sizeof *spare), *from = ids, *to = spare;
    for (int shift = 0; shift < 32; shift += RADIX_BITS) {
        size_t starts[(1 << RADIX_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift & ((1 << RADIX_BITS) - 1)) + 1]++;
        for (size_t i = 1; i < COUNT_OF(starts); i++)
            starts[i] += starts[i - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & ((1 << RADIX_BITS) - 1)]++] = from[i];
        uint32_t *sorted = to;
        to = from;
        from = sorted;
    }
    memmove(ids, from, count * sizeof *ids);
    free(spare);
}

static void visit_level(struct owners *owners)
{
    size_t end = owners->count;
    if (end - owners->visited >= SORTED_LEVEL)
        sort_ids(owners->order + owners->visited, end - owners->visited);
    while (owners->visited < end)
        owners_visit(owners, owners->order[owners->visited++]);
}

void owners_spread_surely(struct owners *owners, int levels)
{
    for (; levels > 0 && owners->visited < owners->count; levels--)
        visit_level(owners);
}

// False if there are none.
static bool follow_doubts(struct owners *owners)
{
    size_t count = owners->doubts.count;
    for (size_t i = 0; i < count; i++)
        owners_follow(owners, owners->doubts.items[i].parent, owners->doubts.items[i].reference);
    owners->doubts.count = 0;
    return count;
}

void owners_spread(struct owners *owners)
{
    for (;;) {
        owners_spread_surely(owners, INT32_MAX);
        if (!owners->raw_blocks.count && !follow_doubts(owners))
            return;
        owners->notes_seconds = false;
        array_each(id, &owners->raw_blocks) {
            if (owners_kind(owners, *id) != KIND_RAW)
                continue;
            claim_part(owners, owners->parents[*id], *id, TO_ANYTHING);
            owners->order[owners->count++] = *id;
        }
        owners->raw_blocks.count = 0;
    }
}

void owners_add_up(struct owners *owners)
{
    for (size_t i = owners->count; i-- > 0;) {
        uint32_t id = owners->order[i];
        if (owners->parents[id] != id)
            owners->bytes[owners->parents[id]] += owners->bytes[id];
    }
}

bool owners_is_as_scanned(struct owners *owners, struct block block)
{
    struct heap *heap = owners->heap;
    remote_address object = owners_object_in(owners, block);
    const struct heap_type *type = heap_type_of(&heap->types, object);
    return type && type->kind == owners_kind(owners, block.id) &&
           blocks_fingerprint(&heap->blocks, block, object, type) ==
               (heap->blocks.marks.items[block.id] & FINGERPRINT_MASK);
}
