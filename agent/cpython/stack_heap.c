// Before 3.11 each frame is an object of its own, so no one copy holds a stack. The first look at
// the thread's frame pointer is the sample: the goal. A function reuses its frame object from call
// to call, so a retry can wait for the thread to come back to the goal. Taking a new one would
// favour slow functions.
#include "cpython/walk.h"

#define ATTEMPTS 24
#define MAX_FRAMES_COPIED 4096 // by all the retries of one read

enum soundness {
    CHAIN_BROKEN,
    CHAIN_STALE,
    CHAIN_SOUND
};

// Reads the chain from `address` into `frames`. A frame that has moved on keeps its place in the
// chain, and loses its instruction.
static enum soundness follow(struct walk *walk, remote_address address, raw_frames *frames)
{
    enum soundness soundness = CHAIN_SOUND;
    remote_address landmark = 0; // a cycle comes back to it
    for (frames->count = 0; address; address = array_last(frames)->previous) {
        struct raw_frame frame;
        struct view bytes = snapshot_fetch(walk->snapshot, address, walk->layout->frame_size, 0);
        if (address == landmark || frames->count == MAX_FRAMES_WALKED ||
            !frame_decode(walk->codes, address, bytes, &frame))
            return CHAIN_BROKEN;
        if ((frames->count & (frames->count - 1)) == 0)
            landmark = address;

        bool is_leaf = frames->count == 0;
        if (!frame.is_executing || (!is_leaf && !frame_can_have_callee(&frame)))
            soundness = CHAIN_STALE;
        array_push(frames, frame);
    }
    // A frame that has yielded or returned may have lost its caller, and so look like the root.
    return !frames->count || array_last(frames)->is_executing ? soundness : CHAIN_BROKEN;
}

static bool are_identical(const raw_frames *a, const raw_frames *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->items[i].code != b->items[i].code || a->items[i].unit != b->items[i].unit)
            return false;
    return a->count == b->count;
}

static void swap(raw_frames *a, raw_frames *b)
{
    raw_frames held = *a;
    *a = *b;
    *b = held;
}

// What the first chain proves.
static void keep_goal(struct walk *walk, enum soundness soundness)
{
    raw_frames *frames = &walk->reader->frames;
    swap(frames, &walk->reader->goal);
    array_each(frame, frames)
        if (!frame->is_executing || (frame != frames->items && !frame_can_have_callee(frame)))
            frame->unit = UNKNOWN_UNIT;
    walk->reader->is_torn = true;
    if (soundness == CHAIN_BROKEN)
        walk_add_gap(walk);
}

bool walk_heap_stack(struct walk *walk)
{
    struct stack_reader *reader = walk->reader;
    remote_address goal = 0;
    enum soundness first = CHAIN_BROKEN;
    size_t copied = 0;
    bool has_stayed = true;
    for (int attempt = 0; attempt < ATTEMPTS && (attempt < 2 || copied < MAX_FRAMES_COPIED);
         attempt++) {
        walk_begin_snapshot(walk);
        snapshot_add_likely(walk->snapshot, &walk->habits->elsewhere);
        if (!walk_take_snapshot(walk))
            return false;
        copied += walk->habits->elsewhere.count;
        remote_address leaf = view_word(walk->thread, walk->layout->thread_frame);
        if (attempt == 0)
            goal = leaf;
        has_stayed &= leaf == goal;
        if (leaf != goal)
            continue;

        enum soundness soundness = follow(walk, leaf, &reader->frames);
        walk_learn(walk);
        if (soundness == CHAIN_SOUND && !walk->snapshot->fetched_late)
            return true;
        // A signal handler or finalizer is called from any instruction, and stays put.
        if (attempt > 0 && soundness != CHAIN_BROKEN && has_stayed &&
            are_identical(&reader->frames, &reader->goal))
            return true;
        if (attempt == 0 || soundness > first) {
            first = soundness;
            swap(&reader->frames, &reader->goal);
        }
    }
    if (first == CHAIN_SOUND)
        swap(&reader->frames, &reader->goal);
    else
        keep_goal(walk, first);
    return true;
}
