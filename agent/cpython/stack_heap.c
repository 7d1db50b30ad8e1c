// Before 3.11 each frame is an object of its own, so no one copy holds a stack, and a short call is
// over before its callers have been read. But a function reuses its frame object from call to call.
// So the first look at the thread's frame pointer is the sample, and each caller that has lately
// been on the move is read between two copies of its callee, on a call in which both show that one
// running. Taking a new sample instead would favour slow functions.
#include "cpython/walk.h"

#define MAX_PROBES 80
#define PROBES_PER_FRAME 24
#define PROBES_OF_THE_UNLIKELY 6
#define PROBES_TO_TRUST 3
#define READS_PER_CALMING 32

// Reads the chain from `address` into `frames`, leaf first. False if it does not reach the root.
static bool follow(struct walk *walk, remote_address address, raw_frames *frames)
{
    remote_address landmark = 0; // a cycle comes back to it
    for (frames->count = 0; address; address = array_last(frames)->previous) {
        struct raw_frame frame;
        bool was_foreseen;
        struct view bytes =
            snapshot_fetch(walk->snapshot, address, walk->layout->frame_size, 0, &was_foreseen);
        if (address == landmark || frames->count == MAX_FRAMES_WALKED ||
            !frame_decode(walk->codes, address, bytes, &frame))
            return false;
        if ((frames->count & (frames->count - 1)) == 0)
            landmark = address;
        array_push(frames, frame);
    }
    // A frame that has yielded or returned may have lost its caller, and so look like the root.
    return !frames->count || array_last(frames)->is_executing;
}

static void note_only(uint64_t *only, uint64_t value)
{
    *only = !*only || *only == value ? value : MANY;
}

// Notes who calls whom, and how many frames from the root have not moved in recent reads.
static void study(struct stack_habits *habits, const raw_frames *chain)
{
    size_t same = 0;
    for (size_t depth = 0; depth < chain->count; depth++) {
        const struct raw_frame *frame = &chain->items[chain->count - 1 - depth];
        note_only(&frame->code->only_frame, frame->address);
        note_only(&frame->code->only_caller, depth ? frame[1].code->fingerprint : 1);

        array_extend_to(&habits->places, depth);
        struct place *was = &habits->places.items[depth];
        struct place place = {frame->address, frame->code->fingerprint + frame->unit};
        same +=
            same == depth && was->address == place.address && was->instruction == place.instruction;
        *was = place;
    }
    habits->calm_depth = MIN(habits->calm_depth, same);
    habits->next_calm_depth = MIN(habits->next_calm_depth, same);
    if (habits->reads++ % READS_PER_CALMING == 0) {
        habits->calm_depth = habits->next_calm_depth;
        habits->next_calm_depth = SIZE_MAX;
    }
}

static bool decode(struct walk *walk, size_t region, struct raw_frame *frame)
{
    return frame_decode(walk->codes, walk->snapshot->regions.items[region].address,
                        snapshot_view(walk->snapshot, region), frame);
}

static bool is_same_call(struct walk *walk, size_t region, const struct raw_frame *callee)
{
    struct raw_frame seen;
    return decode(walk, region, &seen) && seen.is_executing && seen.code == callee->code &&
           seen.previous == callee->previous;
}

// Reads the frame at `address` while it runs, and while `callee`, if there is one, runs above it.
static bool probe(struct walk *walk, remote_address address, const struct raw_frame *callee,
                  struct raw_frame *frame)
{
    size_t size = walk->layout->frame_size;
    bool has_waited = false;
    int steady = 0;
    for (int i = 0; i < PROBES_PER_FRAME && walk->probes++ < MAX_PROBES; i++) {
        snapshot_begin(walk->snapshot, walk->codes->python->memory);
        size_t before =
            snapshot_add(walk->snapshot, callee ? callee->address : 0, callee ? size : 0);
        size_t middle = snapshot_add(walk->snapshot, address, size);
        size_t after =
            snapshot_add(walk->snapshot, callee ? callee->address : 0, callee ? size : 0);
        snapshot_take(walk->snapshot);
        bool is_running = decode(walk, middle, frame) && frame->is_executing;
        bool is_called = callee ? is_same_call(walk, before, callee) : is_running;
        walk->is_looping |= has_waited && is_called;
        has_waited |= !is_called;
        // A recursive function's frame object may be at another depth in its next call.
        if (has_waited && callee && callee->code->only_frame == MANY && !callee->generator) {
            walk->is_looping = true;
            return false;
        }
        if (!is_running || !is_called || (callee && !is_same_call(walk, after, callee)))
            steady = 0;
        else if (!callee || frame_is_likely_caller(frame, callee) ||
                 ++steady == PROBES_OF_THE_UNLIKELY)
            return true;
    }
    return false;
}

static size_t find_calm(const raw_frames *chain, size_t first, remote_address address)
{
    for (size_t i = first; i < MIN(chain->count, first + MAX_PROBES); i++)
        if (chain->items[i].address == address)
            return i;
    return chain->count;
}

static void append_from(raw_frames *frames, const raw_frames *chain, size_t first)
{
    for (size_t i = first; i < chain->count; i++)
        array_push(frames, chain->items[i]);
}

static bool is_sound(const raw_frames *chain)
{
    array_each(frame, chain)
        if (!frame->is_executing ||
            (frame > chain->items &&
             (frame[-1].previous != frame->address || !frame_can_have_callee(frame))))
            return false;
    return !array_last(chain)->previous;
}

// Builds the result anew from the leaf, until it meets the calm part of the first chain.
static bool confirm(struct walk *walk, remote_address leaf, const raw_frames *first,
                    size_t first_calm)
{
    raw_frames *frames = &walk->reader->frames;
    bool has_stayed = true;
    for (remote_address address = leaf; address; address = array_last(frames)->previous) {
        size_t calm = find_calm(first, first_calm, address);
        if (calm < first->count && frames->count) {
            append_from(frames, first, calm);
            return true;
        }
        struct raw_frame frame;
        if (!frames->count && first->count && first->items->address == leaf &&
            first->items->is_executing)
            frame = *first->items;
        else if (raw_frames_include(frames, address) ||
                 !probe(walk, address, frames->count ? array_last(frames) : NULL, &frame))
            return false;
        array_push(frames, frame);

        // If the thread has stayed put for this long after the first chain, it did during it.
        const struct raw_frame *was =
            frames->count <= first->count ? &first->items[frames->count - 1] : NULL;
        has_stayed &= was && was->address == address && was->previous == frame.previous &&
                      was->unit == frame.unit && (size_t)walk->probes == frames->count - 1;
        if (has_stayed && frames->count > PROBES_TO_TRUST && is_sound(first)) {
            append_from(frames, first, frames->count);
            return true;
        }
    }
    return true;
}

// Code that does not come back to a frame is no tight loop, so the first chain is probably right. A
// frame that had moved on keeps its place in it, and loses its line.
static void keep_first(struct walk *walk, size_t calm)
{
    const raw_frames *first = &walk->reader->goal;
    raw_frames *frames = &walk->reader->frames;
    for (size_t i = 0; i < calm; i++) {
        struct raw_frame frame = first->items[i];
        if (!frame.is_executing || (i && !frame_can_have_callee(&frame))) {
            frame.unit = UNKNOWN_UNIT;
            walk->reader->is_torn = true;
        }
        array_push(frames, frame);
    }
}

// A tight loop, too quick to confirm. The first chain proves its leaf's caller, and from there the
// caller of each function that has only one, as long as no frame object has served another
// function. It proves no line but the leaf's.
static void keep_proven(struct walk *walk, bool is_whole, size_t calm)
{
    const struct raw_frame *first = walk->reader->goal.items;
    raw_frames *frames = &walk->reader->frames;
    size_t kept = 0;
    for (; kept < calm; kept++) {
        const struct raw_frame *callee = kept ? &first[kept - 1] : NULL;
        if (callee && callee->code->only_caller != first[kept].code->fingerprint &&
            (kept > 1 || first[kept].code->only_frame == MANY || callee->code->only_frame == MANY))
            break;
        array_push(frames, first[kept]);
        if (callee || !first->is_executing)
            array_last(frames)->unit = UNKNOWN_UNIT;
    }
    if (kept < calm || !is_whole)
        walk_add_gap(walk);
    // What a calm frame calls has lasted as long.
    if (is_whole && kept < calm && calm < walk->reader->goal.count) {
        array_push(frames, first[calm - 1]);
        array_last(frames)->unit = UNKNOWN_UNIT;
    }
    walk->reader->is_torn = true;
}

// Appends the calm frames to a chain that broke off before them, and returns how many they are.
static size_t recover_calm(struct walk *walk, raw_frames *first)
{
    const struct stack_habits *habits = walk->habits;
    raw_frames *calm = &walk->reader->seen;
    if (!habits->calm_depth ||
        !follow(walk, habits->places.items[habits->calm_depth - 1].address, calm) ||
        calm->count != habits->calm_depth || !calm->items->is_executing)
        return 0;
    append_from(first, calm, 0);
    return calm->count;
}

bool walk_heap_stack(struct walk *walk)
{
    raw_frames *first = &walk->reader->goal;
    snapshot_begin(walk->snapshot, walk->codes->python->memory);
    walk_add_thread(walk);
    snapshot_add_likely(walk->snapshot, &walk->habits->elsewhere);
    if (!walk_take_snapshot(walk))
        return false;
    remote_address leaf = view_word(walk->thread, walk->layout->thread_frame);
    bool is_whole = follow(walk, leaf, first);
    if (is_whole)
        study(walk->habits, first);
    size_t calm_count = is_whole ? walk->habits->calm_depth : recover_calm(walk, first);
    size_t calm = first->count - MIN(calm_count, first->count);
    snapshot_remember(walk->snapshot, &walk->habits->elsewhere);
    if (confirm(walk, leaf, first, calm))
        return true;

    walk->reader->frames.count = 0;
    if (walk->is_looping || !is_whole)
        keep_proven(walk, is_whole, calm);
    else
        keep_first(walk, calm);
    append_from(&walk->reader->frames, first, calm);
    return true;
}
