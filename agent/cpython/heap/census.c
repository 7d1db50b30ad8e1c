#include "heap/census.h"

#include "heap/holders.h"
#include "heap/scan.h"
#include "heap/unreached.h"
#include "wire/message.h"

#define FIXED_BYTES (24 * MIB) // of ours, whatever the heap's size
#define PASSES 4               // over the whole heap, that one stage may take
#define MIN_WORDS (INT64_C(1) << 24)
#define MIN_LOST_BYTES MIB // less is not worth a second search

static void begin_stage(struct heap *heap)
{
    heap->words_left = MIN_WORDS + PASSES * heap->pages.footprint.private_bytes / WORD;
    pages_forget(&heap->pages, 0, UINT64_MAX);
}

static void find_parts(struct heap *heap, struct owners *owners)
{
    begin_stage(heap);
    owners_init(owners, heap, false);
    for (uint32_t id = 1; id < heap->blocks.scanned_count; id++) {
        enum form form = owners_is_object(owners, id)
                             ? heap->types.kinds.items[owners_kind(owners, id)].form
                             : FORM_LEAF;
        if (form != FORM_LEAF && form != FORM_TUPLE)
            owners_visit(owners, id);
    }
    owners_spread(owners);
}

static void find_owners(struct heap *heap, pid_t pid, struct owners *owners, struct roots *roots)
{
    uint64_t lost_bytes;
    for (bool is_second = false;; is_second = true) {
        begin_stage(heap);
        owners_init(owners, heap, true);
        roots_spread(roots, owners, pid);
        lost_bytes = heap->blocks.are_numbered ? unreached_classify(roots, owners, is_second) : 0;
        if (is_second || lost_bytes < MIN_LOST_BYTES)
            break;
        owners_fini(owners);
        roots->list.count = 0;
    }
    // What was not confirmed must not be called lost.
    array_each(root, &roots->list)
        if (root->reach == WIRE__CENSUS__REACH__LOST && lost_bytes < MIN_LOST_BYTES)
            *root = (struct root){root->id, WIRE__CENSUS__REACH__CHANGING, .path = PATH_OF_CHANGES};
}

static int by_bytes(const void *a, const void *b)
{
    const Wire__Census__Amount *first = *(Wire__Census__Amount *const *)a,
                               *second = *(Wire__Census__Amount *const *)b;
    int order = COMPARE(second->bytes, first->bytes);
    return order ? order : strcmp(first->name, second->name);
}

static void list_types(const struct owners *owners, size_t limit, Wire__Census *census,
                       struct arena *arena)
{
    const struct heap_types *types = &owners->heap->types;
    struct intern names = {0};
    census->types = ARENA_NEW(arena, Wire__Census__Amount *, types->kinds.count);
    for (size_t i = FIRST_OBJECT_KIND; i < types->kinds.count; i++) {
        const struct kind *kind = &types->kinds.items[i];
        if (!kind->count)
            continue;
        Wire__Census__Amount **amount = &census->types[intern_add_text(&names, kind->name)];
        if (!*amount) {
            *amount = message_create(&wire__census__amount__descriptor, arena);
            (*amount)->name = arena_text(arena, kind->name);
        }
        (*amount)->count += kind->count;
        (*amount)->bytes +=
            kind->bytes + (i < owners->part_bytes.count ? owners->part_bytes.items[i] : 0);
        census->objects += kind->count;
        census->object_bytes += kind->bytes;
    }
    array_sort_items(census->types, intern_count(&names), sizeof *census->types, by_bytes);
    census->n_types = MIN(intern_count(&names), limit);
    intern_fini(&names);
}

static uint64_t take_from(uint64_t *left, uint64_t bytes)
{
    bytes = MIN(bytes, *left);
    *left -= bytes;
    return bytes;
}

// The figures are from slightly different moments, so the less certain ones give way.
static void balance(const struct owners *owners, Wire__Census *census)
{
    const struct heap *heap = owners->heap;
    const struct footprint *footprint = &heap->pages.footprint;
    uint64_t left = footprint->private_bytes, raw_bytes = heap->types.kinds.items[KIND_RAW].bytes,
             part_bytes = owners->table_bytes + owners->buffer_bytes;
    raw_bytes -= MIN(raw_bytes, part_bytes - MIN(owners->foreign_bytes, part_bytes));
    census->object_bytes = take_from(&left, census->object_bytes + owners->table_bytes);
    census->buffer_bytes = take_from(&left, owners->buffer_bytes);
    census->free_bytes = take_from(&left, heap->allocator_bytes -
                                              MIN(heap->blocks.used_bytes, heap->allocator_bytes));
    census->native_bytes = take_from(&left, raw_bytes);
    census->unexplained_bytes = left;
    census->file_bytes = footprint->file_bytes;
    census->shared_bytes = footprint->shared_bytes;
    census->swapped_bytes = footprint->swapped_bytes;
}

static bool count(struct heap *heap, pid_t pid, struct census_settings settings,
                  Wire__Census *census, struct arena *arena, struct error *error)
{
    uint64_t modules = roots_count_modules(heap);
    begin_stage(heap);
    heap_scan(heap);
    struct owners owners;
    struct roots roots = {0};
    // With no numbers, parts too are found by sampling from the roots.
    if (settings.wants_holders || !heap->blocks.are_numbered || !heap->knows_malloc)
        find_owners(heap, pid, &owners, &roots);
    else
        find_parts(heap, &owners);
    bool is_whole = heap_spend(heap, 0);
    if (settings.wants_holders)
        holders_list(&owners, &roots, census, arena);
    list_types(&owners, settings.max_types, census, arena);
    balance(&owners, census);
    census->is_estimate = !heap->blocks.are_numbered;
    owners_fini(&owners);
    array_fini(&roots.list);
    if (*settings.is_cancelled || !modules || roots_count_modules(heap) < modules / 2)
        return FAIL(error, "it ended meanwhile");
    return is_whole || FAIL(error, "its memory changes too fast to follow, or is damaged");
}

bool census_take(pid_t pid, const struct python *python, struct census_settings settings,
                 struct arena *arena, Wire__Census **census, struct error *error)
{
    // Its mimalloc has other fields.
    if (python->is_debug && python->layout.is_free_threaded)
        return FAIL(error, "a free-threaded debug build is not supported; use one or the other");
    struct heap *heap = NEW(struct heap);
    struct object_cache objects = {0};
    heap->python = *python;
    heap->python.memory = &heap->pages.memory;
    heap->python.objects = &objects;
    heap->is_cancelled = settings.is_cancelled;
    heap_types_init(&heap->types, &heap->python, &heap->pages);
    blocks_init(&heap->blocks, &heap->types,
                MAX(settings.memory_cap, MIN_CENSUS_MEMORY) - FIXED_BYTES);
    *census = message_create(&wire__census__descriptor, arena);
    bool is_taken = pages_init(&heap->pages, pid, python->memory)
                        ? count(heap, pid, settings, *census, arena, error)
                        : FAIL(error, "cannot list its pages: %m");
    blocks_fini(&heap->blocks);
    heap_types_fini(&heap->types);
    pages_fini(&heap->pages);
    array_fini(&heap->unknown);
    free(heap);
    return is_taken;
}
