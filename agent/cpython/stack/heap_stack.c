// Before 3.11 each frame is an object of its own, so no one copy holds a stack, and a short call is
// over before its callers have been read. But a function reuses its frame object from call to call.
// So the first look at the thread's frame pointer is the sample, and each caller that has lately
// been on the move is read again, until a copy shows it making that call. Taking a new sample
// instead would favour slow functions.
//
// Where that fails, the stack keeps its two ends, and the gap between them is marked.
#include "cpython/stack/heap_stack.h"

#include "cpython/stack/frame_confirm.h"
#include "cpython/stack/heap_chain.h"

#define REREADS_TO_TRUST 3
#define MAX_ONLY_CALLERS 8
#define READS_PER_CALMING 32

static struct position position_of(const struct raw_frame *frame)
{
    return (struct position){frame->address, frame->code->fingerprint + frame->unit};
}

static void note_only(uint64_t *only, uint64_t value)
{
    *only = !*only || *only == value ? value : MANY;
}

static void note_call(struct code *callee, const struct raw_frame *caller)
{
    note_only(&callee->only_caller, caller->code->fingerprint);
    callee->last_caller = caller->address;
    callee->proven_site = position_of(caller).instruction;
}

// Notes who calls whom, and how many frames from the root have not moved in recent reads.
// Returns how many have not since the last.
static size_t task_entry_info(struct stack_cache *cache, const raw_frames *chain)
{
    size_t same = 0;
    chain_note_recursion(chain);
    for (size_t depth = 0; depth < chain->count; depth++) {
        const struct raw_frame *frame = &chain->items[chain->count - 1 - depth];
        note_only(&frame->code->only_frame, frame->address);
        note_only(&frame->code->only_caller, depth ? frame[1].code->fingerprint : 1);

        array_extend_to(&cache->positions, depth);
        struct position *was = &cache->positions.items[depth];
        struct position now = position_of(frame);
        same += same == depth && was->address == now.address && was->instruction == now.instruction;
        *was = now;
    }
    // The positions past the chain's end go slowly, since the stack may soon be as deep again.
    cache->positions.count -= (cache->positions.count - chain->count) / 16;
    cache->calm_depth = MIN(cache->calm_depth, same);
    cache->next_calm_depth = MIN(cache->next_calm_depth, same);
    if (cache->reads++ % READS_PER_CALMING == 0) {
        cache->calm_depth = cache->next_calm_depth;
        cache->next_calm_depth = SIZE_MAX;
    }
    return same;
}

static size_t find_near(const raw_frames *chain, size_t first, remote_address address)
{
    for (size_t i = first; i < MIN(chain->count, first + MAX_REREADS); i++)
        if (chain->items[i].address == address)
            return i;
    return chain->count;
}

// Builds the result anew from the leaf, until it meets the calm part of the first chain.
static bool confirm(struct walk *walk, remote_address leaf, const raw_frames *first,
                    size_t first_calm)
{
    raw_frames *frames = &walk->reader->frames;
    bool has_stayed = true;
    for (remote_address address = leaf; address; address = array_last(frames)->previous) {
        size_t calm = find_near(first, first_calm, address);
        if (calm < first->count && frames->count) {
            chain_append_from(frames, first, calm);
            return true;
        }
        struct raw_frame frame;
        if (!frames->count && first->count && first->items->address == leaf &&
            first->items->is_executing)
            frame = *first->items;
        else if (raw_frames_include(frames, address) ||
                 !(frames->count ? frame_confirm_caller(walk, array_last(frames), &frame)
                                 : frame_confirm_leaf(walk, address, &frame)))
            return false;
        if (frames->count)
            note_call(array_last(frames)->code, &frame);
        array_push(frames, frame);

        // If the thread has stayed put for this long after the first chain, it did during it.
        size_t at = frames->count - 1;
        has_stayed &=
            at < first->count && walk->rereads == at && first->items[at].address == address &&
            first->items[at].previous == frame.previous && first->items[at].unit == frame.unit;
        if (has_stayed && frames->count > REREADS_TO_TRUST && chain_is_sound(first, 0)) {
            chain_append_from(frames, first, frames->count);
            return true;
        }
    }
    return true;
}

// Code that does not come back to a frame is no tight loop, so the first chain is probably right. A
// frame that had moved on keeps its place in it, and loses its line.
static void keep_first(struct walk *walk, size_t calm)
{
    const raw_frames *first = &walk->reader->sample;
    raw_frames *frames = &walk->reader->frames;
    frames->count = 0;
    for (size_t i = 0; i < calm; i++) {
        struct raw_frame frame = first->items[i];
        if (!frame.is_executing || (i && !frame_can_have_callee(&frame)))
            frame.unit = UNKNOWN_UNIT;
        array_push(frames, frame);
    }
    chain_append_from(frames, first, calm);
}

static bool starts_with(const raw_frames *chain, const raw_frames *start)
{
    for (size_t i = 0; i < start->count; i++)
        if (i == chain->count || chain->items[i].address != start->items[i].address ||
            chain->items[i].code != start->items[i].code ||
            chain->items[i].previous != start->items[i].previous)
            return false;
    return true;
}

static bool proves_caller_of_leaf(const struct raw_frame *leaf)
{
    const struct raw_frame *caller = leaf + 1;
    if (caller->is_executing && leaf->code->proven_site == position_of(caller).instruction)
        return true;
    // A caller that has ended may have left its frame object to another function since.
    return (leaf->is_executing || caller->is_executing) && leaf->code->only_frame != MANY &&
           caller->code->only_frame != MANY;
}

// A tight loop, too quick to confirm to the end. Where the first chain starts with what was
// confirmed, it proves its leaf's caller, and from there the caller of each function that has only
// one, as long as no frame object has served another function. It proves no line but the leaf's.
//
// Returns how many of the chain's first `count` frames the result has.
static size_t extend_by_proven(struct walk *walk, size_t count)
{
    const struct raw_frame *first = walk->reader->sample.items;
    raw_frames *frames = &walk->reader->frames;
    if (!starts_with(&walk->reader->sample, frames))
        return 0;
    for (size_t kept = frames->count; kept < count; kept++) {
        if (kept && first[kept - 1].code->only_caller != first[kept].code->fingerprint &&
            (kept > 1 || !proves_caller_of_leaf(first)))
            break;
        array_push(frames, first[kept]);
        if (kept || !first->is_executing)
            array_last(frames)->unit = UNKNOWN_UNIT;
    }
    return frames->count;
}

// A generator that has yielded has lost its caller, so the first chain often ends at one. This goes
// on through functions that have only ever had one caller, up to a frame of the root's end.
static void extend_by_only_callers(struct walk *walk, size_t root_end)
{
    const raw_frames *first = &walk->reader->sample;
    raw_frames *frames = &walk->reader->frames;
    for (int steps = 0; frames->count && steps < MAX_ONLY_CALLERS; steps++) {
        const struct raw_frame *callee = array_last(frames);
        remote_address address = callee->previous ? callee->previous : callee->code->last_caller;
        struct raw_frame caller;
        if (find_near(first, root_end, callee->address) < first->count ||
            callee->code->only_caller == MANY || !chain_fetch(walk, address, &caller) ||
            caller.code->fingerprint != callee->code->only_caller || caller.code->is_recursive)
            return;
        caller.unit = UNKNOWN_UNIT;
        array_push(frames, caller);
    }
}

// Appends the chain from `start`: after the frame where the two meet, or else after a gap.
static void append_root_end(struct walk *walk, const raw_frames *chain, size_t start)
{
    raw_frames *frames = &walk->reader->frames;
    for (size_t i = 0; i < frames->count; i++) {
        size_t shared = find_near(chain, start, frames->items[i].address);
        if (shared < chain->count) {
            frames->count = i + 1;
            chain_append_from(frames, chain, shared + 1);
            return;
        }
    }
    walk_add_gap(walk);
    chain_append_from(frames, chain, start);
}

// Keeps what is proven of the leaf's end, and of the root's what has stood still all this while.
// The first chain broke off after `linked` frames, unless it `is_whole`.
static void keep_both_ends(struct walk *walk, bool is_whole, size_t linked, size_t calm,
                           size_t unmoved)
{
    raw_frames *first = &walk->reader->sample;
    size_t kept = extend_by_proven(walk, MIN(linked, calm));
    bool has_leaf_moved;
    size_t start = is_whole ? kept : linked;
    size_t steady = chain_find_steady(walk, first, start, calm, &has_leaf_moved);
    // If the leaf stands still too, we have come upon a slow call that began after the sample.
    if (!is_whole && !has_leaf_moved)
        steady = MAX(steady, first->count - unmoved);
    if (is_whole && steady == kept && kept == walk->reader->frames.count) {
        chain_append_from(&walk->reader->frames, first, kept);
        return;
    }
    if (steady > start) // What a steady frame calls has lasted as long.
        first->items[--steady].unit = UNKNOWN_UNIT;
    extend_by_only_callers(walk, steady);
    append_root_end(walk, first, steady);
}

// Frame objects are reused, so one of the last chain's is likely to be running, and any that runs
// leads to the root. Appends that end of the stack to a chain that broke off, and returns what
// study() does.
static size_t recover_root_end(struct walk *walk, raw_frames *chain)
{
    struct stack_cache *cache = walk->cache;
    raw_frames *found = &walk->reader->scratch;
    for (size_t depth = cache->positions.count; depth-- > 0; depth -= depth / 16) {
        struct raw_frame frame;
        if (!chain_fetch(walk, cache->positions.items[depth].address, &frame) ||
            !frame.is_executing)
            continue;
        if (chain_follow(walk, frame.address, 0, found)) {
            chain_append_from(chain, found, 0);
            return task_entry_info(cache, found);
        }
        depth = MAX(depth / 2, MIN(depth, cache->calm_depth + 1));
    }
    return 0;
}

bool heap_stack_read(struct walk *walk)
{
    raw_frames *first = &walk->reader->sample;
    snapshot_begin(walk->snapshot, walk->codes->python->memory);
    size_t thread = walk_add_thread(walk);
    snapshot_add_likely(walk->snapshot, &walk->cache->likely);
    if (!walk_take_snapshot(walk, thread))
        return false;
    remote_address leaf = chain_leaf(walk);
    bool is_whole = chain_follow(walk, leaf, 0, first);
    snapshot_remember(walk->snapshot, &walk->cache->likely);
    if (first->count && first->items->code->only_frame == MANY &&
        chain_finds_other_leaf(walk, first->items))
        is_whole = chain_follow(walk, leaf, 0, first);
    size_t linked = first->count,
           unmoved = is_whole ? task_entry_info(walk->cache, first) : recover_root_end(walk, first);
    size_t calm = first->count - MIN(walk->cache->calm_depth, unmoved);

    walk->is_recursive = chain_has_recursion(first, MIN(linked, calm));
    if ((walk->is_recursive && chain_confirm_at_once(walk, first, calm)) ||
        confirm(walk, leaf, first, calm))
        return true;
    if (walk->is_looping || walk->is_recursive || !is_whole)
        keep_both_ends(walk, is_whole, linked, calm, unmoved);
    else
        keep_first(walk, calm);
    return true;
}
