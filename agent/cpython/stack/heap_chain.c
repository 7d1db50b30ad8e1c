#include "cpython/stack/heap_chain.h"

#define FRAMES_TO_RECUR 16
#define MAX_REGIONS_COPIED 192
#define REGIONS_PER_CALL 3 // what a system call costs
#define MAX_MOVES_IN_A_ROW 3
#define LOOKS_AT_THE_STEADY 8
#define LOOKS_FOR_THE_LEAF 32
#define FRAMES_DOUBTED 3

remote_address chain_leaf(const struct walk *walk)
{
    return view_word(walk->thread, walk->layout->thread_frame);
}

bool chain_is_false_root(struct walk *walk, const struct raw_frame *frame)
{
    const struct stack_cache *cache = walk->cache;
    if (frame->previous || !frame->is_executing ||
        (cache->positions.count && cache->positions.items->address == frame->address))
        return false;
    struct view copy = snapshot_read_now(walk->snapshot, frame->address, walk->layout->frame_size);
    struct raw_frame again;
    return !frame_decode(walk->codes, frame->address, copy, &again) || again.previous ||
           !again.is_executing;
}

bool chain_fetch(struct walk *walk, remote_address address, struct raw_frame *frame)
{
    if (!walk_fetch_frame(walk, address, 0, frame))
        return false;
    frame->is_executing &= !chain_is_false_root(walk, frame);
    return true;
}

bool chain_follow(struct walk *walk, remote_address address, remote_address end, raw_frames *frames)
{
    remote_address task_entry = 0; // a cycle comes back to it
    for (frames->count = 0; address != end; address = array_last(frames)->previous) {
        struct raw_frame frame;
        if (address == task_entry || frames->count == MAX_FRAMES_WALKED ||
            !chain_fetch(walk, address, &frame))
            return false;
        if ((frames->count & (frames->count - 1)) == 0)
            task_entry = address;
        array_push(frames, frame);
    }
    // A frame that has yielded or returned may have lost its caller, and so look like the root.
    return !frames->count || array_last(frames)->is_executing;
}

void chain_append_from(raw_frames *frames, const raw_frames *chain, size_t first)
{
    for (size_t i = first; i < chain->count; i++)
        array_push(frames, chain->items[i]);
}

bool chain_is_sound(const raw_frames *chain, remote_address end)
{
    array_each(frame, chain)
        if (!frame->is_executing ||
            (frame > chain->items &&
             (frame[-1].previous != frame->address || !frame_can_have_callee(frame))))
            return false;
    return chain->count && array_last(chain)->previous == end;
}

void chain_note_recursion(const raw_frames *chain)
{
    for (size_t i = 1; i < MIN(chain->count, FRAMES_TO_RECUR); i++)
        for (size_t j = 0; j < i; j++)
            chain->items[i].code->is_recursive |= chain->items[i].code == chain->items[j].code;
}

bool chain_has_recursion(const raw_frames *chain, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (chain->items[i].code->is_recursive)
            return true;
    return false;
}

static bool is_same_frame(const struct raw_frame *a, const struct raw_frame *b, bool may_advance)
{
    return a->address == b->address && a->code == b->code && a->previous == b->previous &&
           a->is_executing && b->is_executing && (may_advance || a->unit == b->unit);
}

static bool is_same_chain(const raw_frames *a, const raw_frames *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (!is_same_frame(&a->items[i], &b->items[i], i == 0))
            return false;
    return a->count == b->count;
}

// Any other chain would be a new sample, and one that favours slow functions.
static bool can_stand_for(const raw_frames *chain, const raw_frames *sample)
{
    bool knows_caller = MIN(chain->count, sample->count) > 1 && sample->items[1].is_executing;
    return chain->items->code == sample->items->code &&
           (!knows_caller || chain->items[1].code == sample->items[1].code);
}

// A new snapshot of the thread state, and of these frames.
static bool copy_again(struct walk *walk, const struct raw_frame *frames, size_t count)
{
    extents *likely = &walk->reader->wanted;
    likely->count = 0;
    for (size_t i = 0; i < count; i++)
        extents_add(likely, (struct extent){frames[i].address, walk->layout->frame_size});
    snapshot_begin(walk->snapshot, walk->codes->python->memory);
    size_t thread = walk_add_thread(walk);
    snapshot_add_likely(walk->snapshot, likely);
    walk->regions_copied += REGIONS_PER_CALL;
    return walk_take_snapshot(walk, thread);
}

static bool read_again(struct walk *walk, const raw_frames *likely, remote_address end,
                       raw_frames *chain)
{
    if (!copy_again(walk, likely->items, likely->count))
        return false;
    bool is_whole = chain_follow(walk, chain_leaf(walk), end, chain);
    walk->regions_copied += REGIONS_PER_CALL * walk->snapshot->late_reads;
    return is_whole;
}

bool chain_confirm_at_once(struct walk *walk, const raw_frames *sample, size_t calm)
{
    raw_frames *chain = &walk->reader->frames, *earlier = &walk->reader->scratch;
    remote_address end = calm < sample->count ? sample->items[calm].address : 0;
    earlier->count = 0;
    chain_append_from(earlier, sample, 0);
    earlier->count = calm;
    walk->regions_copied = 0;
    remote_address last_leaf = sample->items->address;
    for (int moves = 0; moves < MAX_MOVES_IN_A_ROW && walk->regions_copied < MAX_REGIONS_COPIED;) {
        bool is_whole = read_again(walk, earlier, end, chain);
        remote_address leaf = chain_leaf(walk);
        moves = leaf == last_leaf ? 0 : moves + 1;
        last_leaf = leaf;
        if (!is_whole)
            continue;
        if (chain_is_sound(chain, end) && is_same_chain(chain, earlier) &&
            can_stand_for(chain, sample)) {
            if (sample->items->is_executing)
                chain->items->unit = sample->items->unit;
            chain_append_from(chain, sample, calm);
            return true;
        }
        raw_frames_swap(chain, earlier);
    }
    chain->count = 0;
    return false;
}

bool chain_finds_other_leaf(struct walk *walk, const struct raw_frame *leaf)
{
    struct raw_frame again;
    for (int looks = 0; looks < LOOKS_FOR_THE_LEAF && copy_again(walk, leaf, 1); looks++)
        if (chain_leaf(walk) == leaf->address)
            return chain_fetch(walk, leaf->address, &again) && again.code != leaf->code;
    return false;
}

size_t chain_find_steady(struct walk *walk, const raw_frames *chain, size_t start, size_t end,
                         bool *has_leaf_moved)
{
    remote_address last_leaf = 0;
    *has_leaf_moved = false;
    // After one look at all of them, only those nearest to the leaf are in doubt.
    for (size_t looks = 0, doubted = end; looks < LOOKS_AT_THE_STEADY && start < end; looks++) {
        if (!copy_again(walk, chain->items + start, doubted - start))
            return end;
        remote_address leaf = chain_leaf(walk);
        *has_leaf_moved |= looks && leaf != last_leaf;
        last_leaf = leaf;
        for (size_t i = start; i < doubted; i++) {
            struct raw_frame now;
            if (!chain_fetch(walk, chain->items[i].address, &now) ||
                !is_same_frame(&chain->items[i], &now, false))
                start = i + 1;
        }
        doubted = MIN(start + FRAMES_DOUBTED, end);
    }
    return start;
}
