// The first copy of the chunk is the sample: the goal. Generators' frames, the shims of calls from
// C and older chunks lie elsewhere, so they are from other moments, and count only when copies of
// the chunk from before and after both agree with the goal. Retrying keeps the goal. Taking a new
// one would favour slow functions.
#include "cpython/chunk.h"
#include "cpython/walk.h"

#define ATTEMPTS 32
#define STRICT_ATTEMPTS 8 // after these, believe a generator that calls from a plain instruction
#define CHUNK_SLACK 1024
#define MAX_CHUNK_SIZE (4 * MIB)
#define MAX_FOREIGN_COROUTINES 4
#define SHIM_MEMORY_READS 1024 // a fiber's stack may become heap

struct attempt {
    struct walk *walk;
    int number;
    struct chunk before, after;
    remote_address generators[2]; // the exception item of the innermost, around `before`
    size_t depth;                 // how many of the goal's frames must agree
    bool leaf_must_agree;         // ...and then its leaf's instruction too
};

static remote_address running_generator(const struct walk *walk, remote_address item)
{
    // With none, the innermost item is the thread state's own.
    return item - walk->state->address < (size_t)walk->layout->thread_size ? 0 : item;
}

static bool take(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    const struct layout *layout = walk->layout;
    const struct stack_habits *habits = walk->habits;
    size_t size = habits->chunk ? habits->chunk_used : 0;

    walk_begin_snapshot(walk);
    size_t before = snapshot_add(walk->snapshot, habits->chunk, size);
    size_t later =
        snapshot_add(walk->snapshot, walk->state->address + layout->thread_exception_stack, 8);
    snapshot_add_likely(walk->snapshot, &habits->elsewhere);
    size_t after = snapshot_add(walk->snapshot, habits->chunk, habits->elsewhere.count ? size : 0);
    if (!walk_take_snapshot(walk))
        return false;

    remote_address top = view_word(walk->thread, layout->thread_chunk_top);
    attempt->before = (struct chunk){habits->chunk, snapshot_view(walk->snapshot, before), top};
    attempt->after = (struct chunk){habits->chunk, snapshot_view(walk->snapshot, after), top};
    attempt->generators[0] =
        running_generator(walk, view_word(walk->thread, layout->thread_exception_stack));
    attempt->generators[1] =
        running_generator(walk, view_word(snapshot_view(walk->snapshot, later), 0));
    return true;
}

static bool is_in_our_chunk(const struct attempt *attempt)
{
    return view_word(attempt->walk->thread, attempt->walk->layout->thread_chunk) ==
           attempt->before.address;
}

// Scans the snapshot into the goal. If it is not of the whole chunk, corrects the habits instead.
static bool choose_goal(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    struct stack_habits *habits = walk->habits;
    raw_frames *goal = &walk->reader->goal;
    const struct chunk *chunk = &attempt->before;
    goal->count = 0;
    if (!is_in_our_chunk(attempt) || (chunk->address && !chunk->copy.size)) {
        // A thread that keeps crossing to a new chunk gets a few tries at the one first seen.
        if (attempt->number % 4 == 0) {
            habits->chunk = view_word(walk->thread, walk->layout->thread_chunk);
            habits->chunk_used = PAGE_BYTES;
        }
        return false;
    }
    if (!chunk->address)
        return true;

    size_t limit = MIN(view_word(chunk->copy, walk->layout->chunk_size), MAX_CHUNK_SIZE);
    if (!chunk_scan(walk->codes, chunk, goal)) {
        habits->chunk_used = MIN(habits->chunk_used * 4, limit);
        return false;
    }
    size_t used = goal->count ? array_last(goal)->address - chunk->address : 0;
    used = MAX(used + CHUNK_SLACK, habits->chunk_used - habits->chunk_used / 64);
    habits->chunk_used = MIN(used, MAX(limit, CHUNK_SLACK));
    return goal->count || chunk_is_root(walk->layout, chunk);
}

static bool agrees(const struct attempt *attempt, const struct chunk *chunk)
{
    const raw_frames *goal = &attempt->walk->reader->goal;
    raw_frames *seen = &attempt->walk->reader->seen;
    if (!chunk->address)
        return true;
    if (!chunk->copy.size)
        return false;
    bool is_complete = chunk_scan(attempt->walk->codes, chunk, seen);
    if (attempt->leaf_must_agree ? !is_complete || seen->count != goal->count
                                 : seen->count < attempt->depth)
        return false;
    for (size_t i = 0; i < attempt->depth; i++) {
        const struct raw_frame *a = &goal->items[i], *b = &seen->items[i];
        bool may_move = i == attempt->depth - 1 && !attempt->leaf_must_agree;
        if (a->code != b->code || a->previous != b->previous || (!may_move && a->unit != b->unit))
            return false;
    }
    return true;
}

static remote_address *shim_slot(const struct walk *walk, remote_address address)
{
    return &walk->habits->shims[hash_mix(0, address) % COUNT_OF(walk->habits->shims)];
}

// With no generator running, what is under a shim is the frame before it in the chunk.
static bool can_skip(const struct attempt *attempt, remote_address address, size_t index)
{
    return !attempt->generators[0] && !attempt->generators[1] &&
           *shim_slot(attempt->walk, address) == address &&
           (index > 0 || chunk_is_root(attempt->walk->layout, &attempt->before));
}

// How many of the goal's first `count` frames reach up to the one at `address`; 0 if none is there.
static size_t find_in_goal(const raw_frames *goal, size_t count, remote_address address)
{
    while (count && goal->items[count - 1].address > address)
        count--;
    return count && goal->items[count - 1].address == address ? count : 0;
}

static bool is_inside(const struct attempt *attempt, remote_address address)
{
    return address - attempt->before.address < attempt->before.copy.size;
}

// Follows frames outside the chunk from `*address`, until that is 0 or back in the chunk.
static bool follow(const struct attempt *attempt, remote_address *address, bool from_leaf)
{
    struct walk *walk = attempt->walk;
    raw_frames *frames = &walk->reader->frames;
    size_t before = 0;
    for (size_t steps = 0; *address && !is_inside(attempt, *address); steps++) {
        struct raw_frame frame;
        struct view bytes =
            snapshot_fetch(walk->snapshot, *address, walk->layout->frame_size, before);
        if (steps > MAX_FRAMES_WALKED || frames->count > MAX_FRAMES_WALKED ||
            !frame_decode(walk->codes, *address, bytes, &frame))
            return false;
        if (frame.owner == OWNER_SHIM) {
            *shim_slot(walk, *address) = *address;
        } else if (frame_has_started(&frame)) {
            if (!(from_leaf && !steps) && !frame_can_have_callee(&frame) &&
                attempt->number < STRICT_ATTEMPTS)
                return false;
            array_push(frames, frame);
        }
        *address = frame.previous;
        // In an older chunk, the callers are just before.
        before = frame.owner == OWNER_THREAD ? *address % PAGE_BYTES : 0;
    }
    return true;
}

// Appends the goal's frames from its leaf down, with what lies between and under them.
static bool link_goal(struct attempt *attempt)
{
    const raw_frames *goal = &attempt->walk->reader->goal;
    for (size_t count = goal->count; count;) {
        const struct raw_frame *frame = &goal->items[--count];
        if (frame_has_started(frame))
            array_push(&attempt->walk->reader->frames, *frame);
        remote_address address = frame->previous;
        if (address && can_skip(attempt, address, count))
            continue;
        if (address && !is_inside(attempt, address)) {
            attempt->depth = MAX(attempt->depth, count + 1);
            if (!follow(attempt, &address, false))
                return false;
        }
        // A generator that has yielded has no caller, which would look like the root.
        size_t below = find_in_goal(goal, count, address);
        if (!below &&
            (address || count || !chunk_is_root(attempt->walk->layout, &attempt->before)) &&
            (address || count || !frame->previous ||
             array_last(&attempt->walk->reader->frames)->owner != OWNER_THREAD))
            return false;
        count = below;
    }
    return true;
}

// The frame of the generator whose exception item this is. Cython's coroutines have such items and
// no frames, and are passed over.
static remote_address generator_frame(struct walk *walk, remote_address item)
{
    const struct layout *layout = walk->layout;
    for (int i = 0; item && i < MAX_FOREIGN_COROUTINES; i++) {
        remote_address address = item - layout->generator_exception_item + layout->generator_frame;
        struct view bytes = snapshot_fetch(walk->snapshot, address, layout->frame_size, 0);
        struct raw_frame frame;
        if (frame_decode(walk->codes, address, bytes, &frame) && frame.owner == OWNER_GENERATOR)
            return address;
        item = running_generator(
            walk, python_field(walk->codes->python, item, layout->exception_item_previous));
    }
    return 0;
}

static bool is_listed(const raw_frames *frames, size_t count, remote_address generator)
{
    for (size_t i = 0; i < count; i++)
        if (frames->items[i].generator == generator)
            return true;
    return false;
}

static void move_to_front(raw_frames *frames, size_t first)
{
    for (size_t i = first; i < frames->count; i++) {
        struct raw_frame frame = frames->items[i];
        memmove(&frames->items[i - first + 1], &frames->items[i - first], first * sizeof frame);
        frames->items[i - first] = frame;
    }
}

// The true leaf may be a generator that the chunk's leaf has resumed. Nothing in the chunk says so.
static bool link_generator_leaf(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    const raw_frames *goal = &walk->reader->goal;
    raw_frames *frames = &walk->reader->frames;
    const struct raw_frame *leaf = goal->count ? array_last(goal) : NULL;
    size_t linked = frames->count;
    bool in_doubt = false;
    // A generator that runs at both ends of the copy may have been resumed by a finalizer.
    bool is_steady = attempt->generators[0] == attempt->generators[1];
    if (leaf && !frame_can_have_callee(leaf) && !(is_steady && attempt->number == 0))
        return true;

    for (int i = 1; i >= is_steady; i--) {
        remote_address item = attempt->generators[i];
        if (!item || is_listed(frames, linked, item - walk->layout->generator_exception_item))
            continue;
        remote_address address = generator_frame(walk, item);
        if (!address || is_listed(frames, linked, address - walk->layout->generator_frame))
            continue;
        attempt->depth = goal->count;
        attempt->leaf_must_agree = in_doubt = true;
        if (follow(attempt, &address, true) && address == (leaf ? leaf->address : 0)) {
            move_to_front(frames, linked);
            return true;
        }
        frames->count = linked;
    }
    // A frame that is not executing has handed over to a generator, seen or not.
    if (leaf && walk->layout->frame_stack_depth != ABSENT && !leaf->is_executing &&
        frame_instruction(leaf) == INSTRUCTION_ITERATE) {
        attempt->depth = goal->count;
        attempt->leaf_must_agree = in_doubt = true;
    }
    return !in_doubt;
}

static bool link_all(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    const raw_frames *goal = &walk->reader->goal;
    walk->reader->frames.count = 0;
    bool linked = link_goal(attempt) && link_generator_leaf(attempt);
    if (linked || walk->snapshot->fetched_late)
        walk_learn(walk);
    if (linked && walk->snapshot->used.count) {
        if (walk->snapshot->fetched_late || !attempt->after.copy.size)
            attempt->after.copy = snapshot_read_now(walk->snapshot, attempt->before.address,
                                                    attempt->before.copy.size);
        linked = agrees(attempt, &attempt->after);
    }
    // A plain instruction is all but proof that no generator ran above it.
    if (goal->count && !frame_can_have_callee(array_last(goal)) && attempt->leaf_must_agree) {
        attempt->leaf_must_agree = false;
        attempt->depth = 0;
    }
    return linked;
}

// What the goal alone proves.
static void keep_goal(struct attempt *attempt, bool is_root_chunk)
{
    struct walk *walk = attempt->walk;
    const raw_frames *goal = &walk->reader->goal;
    walk->reader->frames.count = 0;
    if (attempt->leaf_must_agree || !goal->count)
        walk_add_gap(walk);
    for (size_t i = goal->count; i-- > 0;) {
        const struct raw_frame *frame = &goal->items[i];
        remote_address caller = frame->previous;
        if (frame_has_started(frame))
            array_push(&walk->reader->frames, *frame);
        if (caller && !find_in_goal(goal, i, caller) &&
            (*shim_slot(walk, caller) != caller || (i == 0 && !is_root_chunk)))
            walk_add_gap(walk);
    }
    walk->reader->is_torn = true;
}

bool walk_chunked_stack(struct walk *walk)
{
    if (++walk->habits->reads % SHIM_MEMORY_READS == 0)
        memset(walk->habits->shims, 0, sizeof walk->habits->shims);

    struct attempt attempt = {.walk = walk};
    bool has_goal = false, is_root_chunk = false;
    for (int tries = 0; tries < ATTEMPTS; tries++, attempt.number++) {
        if (!take(&attempt))
            return false;
        if (has_goal) {
            if (!is_in_our_chunk(&attempt) || !agrees(&attempt, &attempt.before))
                continue;
        } else if ((has_goal = choose_goal(&attempt))) {
            is_root_chunk = chunk_is_root(walk->layout, &attempt.before);
            attempt.number = 0;
        } else {
            continue;
        }
        if (link_all(&attempt))
            return true;
        if (walk->reader->frames.count > MAX_FRAMES_WALKED) {
            walk_add_gap(walk);
            return true;
        }
    }
    if (!has_goal)
        walk->reader->goal.count = 0;
    keep_goal(&attempt, is_root_chunk);
    return true;
}
