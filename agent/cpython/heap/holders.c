// The way down from a root goes on for as long as it tells a user something. It takes every public
// attribute. It takes items and private attributes only if they lead to a named collection, so that
// a cache within a library is found, and a DataFrame is not taken apart.
#include "heap/holders.h"

#include "common/text.h"
#include "heap/paths.h"
#include "wire/message.h"

#define MAX_HOLDERS 64
#define MIN_BYTES (32 * KIB)
#define SHARE_OF_A_BRANCH 1000 // one in so many bytes
#define MAX_DEPTH 40
#define FEW_ITEMS 8
#define MANY_ITEMS 16
#define TYPES_OF_A_HOLDER 3
#define BLOCKS_REVISITED 4096
#define MIN_CHANGED_SHARE 0.02
#define IS_WITHIN_AN_ITEM 0x8000 // added to a block's holder

// A block that owns much.
struct branch {
    struct place place;
    uint32_t parent; // an index; its own for a root
    uint32_t depth, large_items;
    uint64_t large_item_bytes;
    bool is_placed, is_end, leads_to_a_collection, is_entered, is_inside;
};

struct sum {
    uint16_t holder, kind;
    bool is_of_items;
    double count, bytes;
};

struct holder {
    const char *path, *type;
    Wire__Census__Reach reach;
    double count, bytes;
    double changes; // of its objects, since the scan
    uint32_t other_container;
};

struct listing {
    struct owners *owners;
    const struct roots *roots;
    struct arena *arena;
    ARRAY(struct branch) branches; // each after its parent
    struct map branch_indexes;     // plus 1
    struct intern paths;
    ARRAY(struct holder) holders; // by path, from 1
    uint16_t *holder_of;          // by block
    ARRAY(struct sum) sums;
    struct map sum_indexes; // plus 1
};

static const struct kind *kind_of(const struct listing *listing, uint32_t id)
{
    const struct owners *owners = listing->owners;
    return owners_is_object(owners, id) ? &owners->heap->types.kinds.items[owners_kind(owners, id)]
                                        : NULL;
}

static bool is_a_cache(const struct kind *kind)
{
    return kind && text_equal(kind->name, "functools._lru_cache_wrapper");
}

// A container whose workings are no business of its user's.
static bool is_sealed(const struct kind *kind)
{
    static const char *const prefixes[] = {"weakref.Weak", "_weakrefset.", "queue.", "_queue.",
                                           "asyncio.queues."};
    for (size_t i = 0; kind && i < COUNT_OF(prefixes); i++)
        if (text_starts_with(kind->name, prefixes[i]))
            return true;
    return is_a_cache(kind);
}

static bool is_a_container(const struct kind *kind)
{
    return kind && kind->form >= FORM_TUPLE && kind->form <= FORM_SET;
}

static void find_branches(struct listing *listing)
{
    const struct owners *owners = listing->owners;
    uint64_t total = 0;
    array_each(root, &listing->roots->list)
        total += owners->bytes[root->id];
    uint64_t least = MAX(total / SHARE_OF_A_BRANCH, MIN_BYTES);
    for (const uint32_t *id = owners->order; id < owners->order + owners->count; id++) {
        if (owners->bytes[*id] < least)
            continue;
        struct branch branch = {{.id = *id}, .parent = listing->branches.count};
        if (owners->parents[*id] != *id) {
            branch.parent = map_get(&listing->branch_indexes, owners->parents[*id]) - 1;
            if (branch.parent == UINT32_MAX ||
                listing->branches.items[branch.parent].depth == MAX_DEPTH)
                continue;
            struct branch *parent = &listing->branches.items[branch.parent];
            branch.depth = parent->depth + 1;
            parent->large_item_bytes += parent->large_items++ < FEW_ITEMS ? owners->bytes[*id] : 0;
        }
        array_push(&listing->branches, branch);
        map_put(&listing->branch_indexes, *id, listing->branches.count);
    }
}

static uint64_t count_items(const struct listing *listing, uint32_t id)
{
    struct heap *heap = listing->owners->heap;
    // Each has its length in the same place, or in a set the slots that it has used.
    return heap_word(heap, owners_object_in(listing->owners, blocks_get(&heap->blocks, id)) +
                               heap->python.layout.object_length);
}

// In a linked list or a tree, the first node stands for all.
static bool repeats_an_ancestor(const struct listing *listing, const struct branch *branch)
{
    const struct kind *kind = kind_of(listing, branch->place.id);
    for (const struct branch *above = branch; kind && !kind->is_builtin && above->depth;) {
        above = &listing->branches.items[above->parent];
        if (kind_of(listing, above->place.id) == kind)
            return true;
    }
    return false;
}

static void place_branches(struct listing *listing)
{
    struct owners *owners = listing->owners;
    array_each(branch, &listing->branches) {
        const struct branch *parent = &listing->branches.items[branch->parent];
        uint32_t id = branch->place.id;
        if (branch != parent &&
            (!parent->is_placed || parent->is_end || repeats_an_ancestor(listing, branch)))
            continue;
        branch->is_placed = true;
        branch->place = branch == parent
                            ? place_of_root(owners, roots_find(listing->roots, id), listing->arena)
                            : place_of_child(owners, &parent->place, id, listing->arena);
        const struct kind *kind = kind_of(listing, id);
        bool holds_data =
            is_a_container(kind) && !branch->place.is_namespace && !branch->place.closure_code;
        bool is_spread = holds_data && 5 * branch->large_item_bytes < 4 * owners->bytes[id];
        branch->is_end =
            is_spread || is_sealed(kind) || (branch->place.root && branch->place.root->reach);
        branch->leads_to_a_collection =
            branch->place.step != STEP_ITEM &&
            (is_sealed(kind) || (is_spread && count_items(listing, id) >= MANY_ITEMS));
    }
    for (size_t i = listing->branches.count; i-- > 0;)
        listing->branches.items[listing->branches.items[i].parent].leads_to_a_collection |=
            listing->branches.items[i].leads_to_a_collection;
}

static bool should_enter(const struct listing *listing, const struct branch *branch,
                         const struct branch *parent)
{
    const struct kind *kind = kind_of(listing, branch->place.id);
    bool is_global = parent->place.is_namespace && parent->depth == 1;
    if (!branch->is_placed || !parent->is_entered)
        return false;
    if (branch->leads_to_a_collection || is_global)
        return true;
    return branch->place.step == STEP_PRIVATE
               ? !parent->is_inside && kind && (kind->is_builtin || kind->form != FORM_PLAIN)
               : branch->place.step == STEP_THROUGH ||
                     (branch->place.step == STEP_PUBLIC && !parent->is_inside);
}

static uint16_t add_holder(struct listing *listing, const struct place *place)
{
    const struct kind *kind = place->is_namespace ? NULL : kind_of(listing, place->id);
    const char *path = is_a_cache(kind)
                           ? arena_format(listing->arena, "%s.<lru_cache>", place->path)
                           : place->path;
    uint32_t index = 1 + intern_add_text(&listing->paths, path);
    if (index >= IS_WITHIN_AN_ITEM)
        return 0;
    array_extend_to(&listing->holders, index);
    struct holder *holder = &listing->holders.items[index];
    holder->path = path;
    holder->type = kind && !place->closure_code ? kind->name : holder->type;
    holder->reach = place->root ? place->root->reach : holder->reach;
    return index;
}

static void choose_holders(struct listing *listing)
{
    array_each(branch, &listing->branches) {
        const struct branch *parent = &listing->branches.items[branch->parent];
        branch->is_entered = branch == parent || should_enter(listing, branch, parent);
        branch->is_inside = parent->is_inside || branch->place.step == STEP_ITEM;
        if (branch->is_entered && branch->place.step != STEP_ITEM)
            listing->holder_of[branch->place.id] = add_holder(listing, &branch->place);
    }
}

static void add_to_sum(struct listing *listing, struct sum amount)
{
    uint64_t key = (uint64_t)amount.holder << 32 | (uint32_t)amount.kind << 1 | amount.is_of_items,
             index = map_get(&listing->sum_indexes, key);
    if (!index) {
        array_push(&listing->sums, amount);
        map_put(&listing->sum_indexes, key, listing->sums.count);
    } else {
        listing->sums.items[index - 1].count += amount.count;
        listing->sums.items[index - 1].bytes += amount.bytes;
    }
}

static double weight_of(const struct owners *owners, uint32_t id)
{
    return owners->weights ? owners->weights[id] : 1;
}

// A holder's items are the first objects below it that are more than Python's own containers; or
// those whose references were lost, whatever they are.
static void assign_blocks(struct listing *listing)
{
    const struct owners *owners = listing->owners;
    uint16_t *holder_of = listing->holder_of;
    for (const uint32_t *id = owners->order; id < owners->order + owners->count; id++) {
        if (holder_of[*id])
            continue;
        holder_of[*id] = holder_of[owners->parents[*id]];
        const struct kind *kind = kind_of(listing, *id);
        if (!kind || holder_of[*id] & IS_WITHIN_AN_ITEM ||
            (kind->is_builtin &&
             listing->holders.items[holder_of[*id]].reach != WIRE__CENSUS__REACH__LOST) ||
            text_starts_with(kind->name, "functools._lru"))
            continue;
        add_to_sum(listing, (struct sum){holder_of[*id], owners_kind(owners, *id), true,
                                         weight_of(owners, *id), (double)owners->bytes[*id]});
        holder_of[*id] |= IS_WITHIN_AN_ITEM;
    }
}

static uint16_t find_holder(const struct listing *listing, uint32_t id)
{
    uint16_t own = listing->holder_of[id];
    return (own ? own : listing->holder_of[listing->owners->parents[id]]) & ~IS_WITHIN_AN_ITEM;
}

// Neighbours are mostly alike, so they are added in runs.
static void sum_blocks(struct listing *listing)
{
    const struct owners *owners = listing->owners;
    struct sum run = {0};
    for (uint32_t id = 1; id < owners->heap->blocks.kinds.count; id++) {
        if (!owners->parents[id] || owners->parents[id] == id)
            continue;
        struct sum next = {find_holder(listing, id), .kind = owners_kind(owners, id) & ~IS_A_PART};
        if (next.holder != run.holder || next.kind != run.kind) {
            add_to_sum(listing, run);
            run = next;
        }
        run.count += owners_is_object(owners, id) ? weight_of(owners, id) : 0;
        run.bytes += (double)owners_own_bytes(owners, id);
    }
    add_to_sum(listing, run);
    array_each(sum, &listing->sums) {
        listing->holders.items[sum->holder].count += sum->is_of_items ? 0 : sum->count;
        listing->holders.items[sum->holder].bytes += sum->is_of_items ? 0 : sum->bytes;
    }
}

// Looks again at a sample of the objects.
static void count_changes(struct listing *listing)
{
    struct owners *owners = listing->owners;
    struct heap *heap = owners->heap;
    uint32_t step = (heap->blocks.scanned_count / BLOCKS_REVISITED) | 1;
    pages_forget(&heap->pages, 0, UINT64_MAX);
    for (uint32_t id = step; id < heap->blocks.scanned_count; id += step)
        if (owners->parents[id] && owners_is_object(owners, id) &&
            !owners_is_as_scanned(owners, blocks_get(&heap->blocks, id)))
            listing->holders.items[find_holder(listing, id)].changes += step;
}

// By what share a holder may have more objects of that kind than the search found.
static double find_room(const struct listing *listing, const struct sum *sum, uint16_t kind)
{
    const struct holder *holder = &listing->holders.items[sum->holder];
    return sum->kind == kind && holder->changes > 0 &&
                   holder->reach != WIRE__CENSUS__REACH__CHANGING
               ? 2 * holder->changes / holder->count
               : 0;
}

static void share_out_kind(struct listing *listing, struct sum changed)
{
    double room = 0;
    array_each(sum, &listing->sums)
        room += sum->is_of_items ? 0 : sum->count * find_room(listing, sum, changed.kind);
    array_each(sum, &listing->sums) {
        if (room <= 0 || sum->kind != changed.kind)
            continue;
        double growth = sum->holder == changed.holder
                            ? -MIN(room / changed.count, 1)
                            : MIN(changed.count / room, 1) * find_room(listing, sum, changed.kind);
        listing->holders.items[sum->holder].bytes += sum->is_of_items ? 0 : growth * sum->bytes;
        sum->bytes *= 1 + growth;
        sum->count *= 1 + growth;
    }
}

// An object that died before the search came to it has mostly been replaced, by one of those that
// are listed as changing. So those go to the holders that have their like, and whose own change.
static void share_out_changes(struct listing *listing)
{
    const struct holder *changes = NULL;
    array_each(holder, &listing->holders)
        changes = holder->reach == WIRE__CENSUS__REACH__CHANGING ? holder : changes;
    if (!changes ||
        changes->count < MIN_CHANGED_SHARE * listing->owners->heap->blocks.scanned_count)
        return;
    count_changes(listing);
    array_each(sum, &listing->sums)
        if (&listing->holders.items[sum->holder] == changes && !sum->is_of_items &&
            sum->kind >= FIRST_OBJECT_KIND && sum->count > 0)
            share_out_kind(listing, *sum);
}

// Emptying a container frees nothing if another has the same items.
static void find_other_containers(struct listing *listing)
{
    const struct owners *owners = listing->owners;
    struct map shared = {0};
    for (uint32_t id = owners->second_step; id < owners->heap->blocks.kinds.count;
         id += owners->second_step) {
        uint32_t other = owners->seconds[id / owners->second_step];
        uint16_t index = other ? find_holder(listing, id) : 0;
        if (!index || index == find_holder(listing, other) ||
            index != find_holder(listing, owners->parents[id]) ||
            !is_a_container(kind_of(listing, other)) ||
            !is_a_container(kind_of(listing, owners->parents[id])))
            continue;
        uint64_t key = (uint64_t)index << 32 | other,
                 bytes = owners->bytes[id] ? owners->bytes[id] : owners_own_bytes(owners, id);
        map_put(&shared, key, map_get(&shared, key) + bytes * owners->second_step + 1);
        if (2 * (double)map_get(&shared, key) > listing->holders.items[index].bytes)
            listing->holders.items[index].other_container = other;
    }
    map_fini(&shared);
}

static const char *path_of(const struct listing *listing, uint32_t id)
{
    struct owners *owners = listing->owners;
    uint32_t chain[MAX_DEPTH];
    size_t depth = 0;
    for (; owners->parents[id] != id; id = owners->parents[id]) {
        if (depth == MAX_DEPTH)
            return "";
        chain[depth++] = id;
    }
    struct place place = place_of_root(owners, roots_find(listing->roots, id), listing->arena);
    while (depth--)
        place = place_of_child(owners, &place, chain[depth], listing->arena);
    return place.path;
}

static Wire__Census__Amount *export_sum(const struct listing *listing, const struct sum *sum)
{
    Wire__Census__Amount *amount =
        message_create(&wire__census__amount__descriptor, listing->arena);
    amount->name =
        arena_text(listing->arena, listing->owners->heap->types.kinds.items[sum->kind].name);
    amount->count = (uint64_t)sum->count;
    amount->bytes = (uint64_t)sum->bytes;
    return amount;
}

static Wire__Census__Holder *export_holder(const struct listing *listing, size_t index)
{
    const struct holder *holder = &listing->holders.items[index];
    Wire__Census__Holder *message =
        message_create(&wire__census__holder__descriptor, listing->arena);
    message->path = arena_text(listing->arena, holder->path);
    message->type = arena_text(listing->arena, holder->type ? holder->type : "");
    message->reach = holder->reach;
    message->count = (uint64_t)holder->count;
    message->bytes = (uint64_t)holder->bytes;
    if (holder->other_container)
        message->also = arena_text(listing->arena, path_of(listing, holder->other_container));
    message->types = ARENA_NEW(listing->arena, Wire__Census__Amount *, TYPES_OF_A_HOLDER);
    array_each(sum, &listing->sums) {
        if (sum->holder != index || sum->kind < FIRST_OBJECT_KIND)
            continue;
        if (sum->is_of_items && !message->items && 3 * sum->bytes >= holder->bytes)
            message->items = export_sum(listing, sum);
        else if (!sum->is_of_items && message->n_types < TYPES_OF_A_HOLDER)
            message->types[message->n_types++] = export_sum(listing, sum);
    }
    return message;
}

static int by_bytes(const void *a, const void *b)
{
    return COMPARE(((const struct sum *)b)->bytes, ((const struct sum *)a)->bytes);
}

static void export_holders(struct listing *listing, Wire__Census *census)
{
    array_sort(&listing->sums, by_bytes);
    census->holders = ARENA_NEW(listing->arena, Wire__Census__Holder *, MAX_HOLDERS);
    while (census->n_holders < MAX_HOLDERS) {
        size_t most = 0;
        for (size_t i = 1; i < listing->holders.count; i++)
            if (listing->holders.items[i].bytes >= MIN_BYTES &&
                (!most || listing->holders.items[i].bytes > listing->holders.items[most].bytes))
                most = i;
        if (!most)
            break;
        census->holders[census->n_holders++] = export_holder(listing, most);
        listing->holders.items[most].bytes = 0;
    }
}

void holders_list(struct owners *owners, const struct roots *roots, Wire__Census *census,
                  struct arena *arena)
{
    struct listing listing = {owners, roots, arena,
                              .holder_of =
                                  allocate(owners->heap->blocks.max_count, sizeof(uint16_t))};
    array_extend_to(&listing.holders, 0);
    owners_add_up(owners);
    find_branches(&listing);
    place_branches(&listing);
    choose_holders(&listing);
    assign_blocks(&listing);
    sum_blocks(&listing);
    share_out_changes(&listing);
    find_other_containers(&listing);
    export_holders(&listing, census);
    array_fini(&listing.branches);
    map_fini(&listing.branch_indexes);
    intern_fini(&listing.paths);
    array_fini(&listing.holders);
    free(listing.holder_of);
    array_fini(&listing.sums);
    map_fini(&listing.sum_indexes);
}
