#include "heap/blocks.h"

// What we need for each, in all stages of a census.
#define BYTES_FOR_A_BLOCK 26
#define BYTES_FOR_AN_ADOPTED_BLOCK 128
#define SPARE_IDS 65536 // for roots

#define DIRECTORY_BYTES (2 * MIB)
#define ENTRY_BYTES (16 * KIB)
#define DEBUG_GUARD UINT64_C(0xfdfdfdfdfdfdfd00)
#define IDS_IN_A_GROUP 64
#define LARGE_BLOCK (4 * (uint64_t)PAGE_BYTES) // of which a part may not be resident

void blocks_init(struct blocks *blocks, struct heap_types *types, uint64_t memory_cap)
{
    *blocks = (struct blocks){types, types->pages, memory_cap, .are_numbered = true};
    array_extend_to(&blocks->kinds, NO_BLOCK);
    array_extend_to(&blocks->marks, NO_BLOCK);
}

void blocks_fini(struct blocks *blocks)
{
    array_fini(&blocks->kinds);
    array_fini(&blocks->marks);
    array_fini(&blocks->runs);
    array_fini(&blocks->directories);
    map_fini(&blocks->directory_indexes);
    array_fini(&blocks->runs_by_id);
    array_fini(&blocks->adopted);
    map_fini(&blocks->adopted_ids);
}

uint64_t blocks_resident_bytes(const struct blocks *blocks, struct block block)
{
    return block.size < LARGE_BLOCK ? block.size
                                    : pages_resident_bytes(blocks->pages, block.start, block.size);
}

uint8_t blocks_fingerprint(const struct blocks *blocks, struct block block, remote_address object,
                           const struct heap_type *type)
{
    // Strings of one length differ only in their text, which comes after several words.
    size_t words = blocks->types->kinds.items[type->kind].form == FORM_LEAF ? 6 : 2;
    remote_address body = object + blocks->types->python->layout.object_size;
    uint64_t hash = 0;
    for (remote_address at = body; at < MIN(body + words * WORD, block.start + block.size);
         at += WORD)
        hash = (hash ^ pages_word(blocks->pages, at)) * 0x9e3779b97f4a7c15;
    return hash >> 57;
}

static uint64_t memory_needed(const struct blocks *blocks)
{
    return blocks->kinds.count * BYTES_FOR_A_BLOCK + blocks->runs.count * sizeof(struct run);
}

static void keep_run(struct blocks *blocks, struct run run)
{
    if (blocks->are_numbered && memory_needed(blocks) > blocks->memory_cap / 16 * 15) {
        blocks->are_numbered = false;
        array_fini(&blocks->kinds);
        array_fini(&blocks->marks);
        array_extend_to(&blocks->kinds, NO_BLOCK);
        array_extend_to(&blocks->marks, NO_BLOCK);
    }
    struct run *last = blocks->runs.count ? array_last(&blocks->runs) : NULL;
    run.first_id = blocks->kinds.count;
    if (last && run.has_headers && last->has_headers && last->stride == run.stride &&
        last->start + last->stride * last->count == run.start &&
        last->stride * (last->count + 1) < UINT32_MAX)
        last->count++;
    else if (blocks->are_numbered || memory_needed(blocks) < blocks->memory_cap / 2 ||
             (run.stride >= 16 * LARGE_BLOCK && memory_needed(blocks) < blocks->memory_cap))
        array_push(&blocks->runs, run);
}

// In debug mode Python gives each block a header, which ends with a letter and seven guard bytes.
// A block that its own allocator passes on to malloc gets a second, which we leave out.
static struct run without_outer_header(struct blocks *blocks, struct run run)
{
    if (run.count == 1 && run.stride > 2 * DEBUG_HEADER_SIZE &&
        pages_word(blocks->pages, run.start + WORD) == (DEBUG_GUARD | 'r') &&
        pages_word(blocks->pages, run.start + DEBUG_HEADER_SIZE + WORD) >> 8 == DEBUG_GUARD >> 8) {
        run.start += DEBUG_HEADER_SIZE;
        run.stride -= DEBUG_HEADER_SIZE;
    }
    return run;
}

void blocks_add(struct blocks *blocks, struct run run, const bool *is_free)
{
    struct heap_types *types = blocks->types;
    run = without_outer_header(blocks, run);
    keep_run(blocks, run);
    for (uint32_t i = 0; i < run.count; i++) {
        struct block block = {run.start + i * run.stride, .size = run.stride};
        uint16_t kind = KIND_FREE;
        uint8_t mark = 0;
        if (!is_free || !is_free[i]) {
            remote_address object;
            const struct heap_type *type =
                heap_find_object(types, block.start, block.size, &object);
            uint64_t bytes = blocks_resident_bytes(blocks, block);
            kind = type ? type->kind : KIND_RAW;
            types->kinds.items[kind].count++;
            types->kinds.items[kind].bytes += bytes;
            blocks->used_bytes += bytes;
            if (type) {
                types->debug_objects += object - block.start != types->kinds.items[kind].prefix;
                mark = blocks_fingerprint(blocks, block, object, type);
            }
        }
        if (blocks->are_numbered) {
            array_push(&blocks->kinds, kind);
            array_push(&blocks->marks, mark);
        }
    }
}

void blocks_mark_free(struct blocks *blocks, struct run run, remote_address list, bool *is_free)
{
    for (uint64_t index; (index = (list - run.start) / run.stride) < run.count && !is_free[index];
         list = pages_word(blocks->pages, list))
        is_free[index] = true;
}

static remote_address end_of(const struct run *run)
{
    return run->start + run->stride * run->count;
}

// Each entry is the first run that ends past the entry's start.
static void add_directory(struct blocks *blocks, uint64_t key, uint32_t run)
{
    struct directory directory;
    for (size_t i = 0; i < COUNT_OF(directory.first_runs); i++) {
        while (run + 1 < blocks->runs.count &&
               end_of(&blocks->runs.items[run]) <= key * DIRECTORY_BYTES + i * ENTRY_BYTES)
            run++;
        directory.first_runs[i] = run;
    }
    array_push(&blocks->directories, directory);
    map_put(&blocks->directory_indexes, key, blocks->directories.count);
}

void blocks_index(struct blocks *blocks)
{
    uint64_t next_key = 0, objects = 0;
    for (uint32_t i = 0; i < blocks->runs.count; i++) {
        const struct run *run = &blocks->runs.items[i];
        for (next_key = MAX(next_key, run->start / DIRECTORY_BYTES);
             next_key * DIRECTORY_BYTES < end_of(run); next_key++)
            if (next_key == run->start / DIRECTORY_BYTES ||
                pages_resident_bytes(blocks->pages, next_key * DIRECTORY_BYTES, DIRECTORY_BYTES))
                add_directory(blocks, next_key, i);
        while (blocks->are_numbered &&
               blocks->runs_by_id.count * IDS_IN_A_GROUP < run->first_id + run->count)
            array_push(&blocks->runs_by_id, i);
    }
    for (size_t i = FIRST_OBJECT_KIND; i < blocks->types->kinds.count; i++)
        objects += blocks->types->kinds.items[i].count;
    blocks->debug_prefix = blocks->types->debug_objects > objects / 2 ? DEBUG_HEADER_SIZE : 0;
    blocks->scanned_count = blocks->kinds.count;
    uint64_t room = blocks->memory_cap - MIN(memory_needed(blocks), blocks->memory_cap);
    blocks->max_count = blocks->scanned_count + room / BYTES_FOR_AN_ADOPTED_BLOCK + SPARE_IDS;
}

bool blocks_find(struct blocks *blocks, remote_address address, struct block *block)
{
    uint64_t key = address / DIRECTORY_BYTES,
             *recent = blocks->recent_directories[key % COUNT_OF(blocks->recent_directories)];
    if (recent[0] != key) {
        recent[0] = key;
        recent[1] = map_get(&blocks->directory_indexes, key);
    }
    if (!recent[1])
        return false;
    const uint32_t *entry = blocks->directories.items[recent[1] - 1].first_runs +
                            address % DIRECTORY_BYTES / ENTRY_BYTES;
    uint32_t low = entry[0];
    for (uint32_t high = entry[1]; low < high;) {
        uint32_t middle = (low + high + 1) / 2;
        if (blocks->runs.items[middle].start <= address)
            low = middle;
        else
            high = middle - 1;
    }
    const struct run *run = &blocks->runs.items[low];
    if (address < run->start || address >= end_of(run))
        return false;
    uint32_t index = run->count > 1 ? (uint32_t)(address - run->start) / (uint32_t)run->stride : 0;
    *block = (struct block){run->start + index * run->stride, run->stride,
                            blocks->are_numbered ? run->first_id + index : NO_BLOCK};
    return !run->has_headers || address < block->start + block->size - 2 * WORD;
}

struct block blocks_get(const struct blocks *blocks, uint32_t id)
{
    if (id >= blocks->scanned_count)
        return blocks->adopted.items[id - blocks->scanned_count];
    const struct run *run = &blocks->runs.items[blocks->runs_by_id.items[id / IDS_IN_A_GROUP]];
    while (id >= run->first_id + run->count)
        run++;
    return (struct block){run->start + (id - run->first_id) * run->stride, run->stride, id};
}

uint32_t blocks_adopt(struct blocks *blocks, struct block block, uint16_t kind)
{
    block.id = block.start ? map_get(&blocks->adopted_ids, block.start) : NO_BLOCK;
    if (block.id || blocks->kinds.count >= blocks->max_count - (block.start ? SPARE_IDS : 0))
        return block.id;
    block.id = blocks->kinds.count;
    array_push(&blocks->kinds, kind);
    array_push(&blocks->marks, 0);
    array_push(&blocks->adopted, block);
    if (block.start)
        map_put(&blocks->adopted_ids, block.start, block.id);
    return block.id;
}
