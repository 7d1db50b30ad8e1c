#include "cpython/attempt.h"

#define STRICT_ATTEMPTS 5 // a thread that stays put for these may have an unlikely caller
#define SIGHTINGS_NEEDED 5
#define MAX_FOREIGN_COROUTINES 4

static const raw_frames *goal_of(const struct attempt *attempt)
{
    return &attempt->walk->reader->goal;
}

static bool follows_directly(const raw_frames *frames, size_t index)
{
    return index && frames->items[index].previous == frames->items[index - 1].address;
}

enum agreement {
    DISAGREES,
    SAME_CALLERS, // the frames under the last gap are the goal's, though the thread has moved on
    AGREES,
};

// Lines matter only where something outside the chunk is called.
static enum agreement compare(const struct attempt *attempt, const struct chunk *chunk)
{
    const raw_frames *goal = goal_of(attempt);
    raw_frames *seen = &attempt->walk->reader->seen;
    if (!chunk->address)
        return AGREES;
    bool is_complete = chunk_scan(attempt->walk->codes, chunk, seen);
    size_t depth = attempt->doubts_leaf ? goal->count : attempt->depth;
    size_t callers = attempt->doubts_leaf || !depth ? depth : depth - 1;
    bool agrees =
        chunk->copy.size && (!attempt->doubts_leaf || (is_complete && seen->count == depth));
    for (size_t i = 0; i < depth; i++) {
        const struct raw_frame *wanted = &goal->items[i];
        if (i == seen->count || wanted->code != seen->items[i].code)
            return i < callers ? DISAGREES : SAME_CALLERS;
        bool calls_out = i + 1 < depth ? !follows_directly(goal, i + 1) : attempt->doubts_leaf;
        agrees &= wanted->previous == seen->items[i].previous &&
                  (!calls_out || wanted->unit == seen->items[i].unit);
    }
    return agrees ? AGREES : SAME_CALLERS;
}

bool attempt_starts_at_goal(const struct attempt *attempt)
{
    return compare(attempt, &attempt->before) == AGREES;
}

static enum agreement compare_afterwards(struct attempt *attempt)
{
    struct snapshot *snapshot = attempt->walk->snapshot;
    if (attempt->is_late || !attempt->after.copy.size)
        attempt->after.copy =
            snapshot_read_now(snapshot, attempt->before.address, attempt->before.copy.size);
    return compare(attempt, &attempt->after);
}

static struct shim *shim_slot(const struct attempt *attempt, remote_address address)
{
    struct stack_habits *habits = attempt->walk->habits;
    return &habits->shims[hash_mix(0, address) % COUNT_OF(habits->shims)];
}

// Whether what is under the goal's frame `index` is a shim that we know to hide no generator.
static bool is_over_plain_shim(const struct attempt *attempt, size_t index)
{
    const struct raw_frame *frame = &goal_of(attempt)->items[index],
                           *caller = index ? frame - 1 : NULL;
    const struct shim *shim = shim_slot(attempt, frame->previous);
    if (!frame->previous || shim->address != frame->previous)
        return false;
    return caller ? shim->previous == caller->address && !frame_resumes_generators(caller)
                  : attempt->is_root_chunk && !shim->previous;
}

// How many of the goal's first `count` frames reach up to the one at `address`; 0 if none is there.
static size_t find_in_goal(const raw_frames *goal, size_t count, remote_address address)
{
    while (count && goal->items[count - 1].address > address)
        count--;
    return count && goal->items[count - 1].address == address ? count : 0;
}

static bool is_outside(const struct attempt *attempt, remote_address address)
{
    return address && address - attempt->before.address >= attempt->before.copy.size;
}

static bool fetch(struct attempt *attempt, remote_address address, size_t before,
                  struct raw_frame *frame)
{
    struct walk *walk = attempt->walk;
    bool was_foreseen;
    struct view bytes =
        snapshot_fetch(walk->snapshot, address, walk->layout->frame_size, before, &was_foreseen);
    attempt->is_late |= !was_foreseen;
    return frame_decode(walk->codes, address, bytes, frame);
}

// Appends the frames outside the chunk from `*address`, until that is 0 or back in the chunk.
static bool follow(struct attempt *attempt, remote_address *address, const struct raw_frame *callee)
{
    raw_frames *frames = &attempt->walk->reader->frames;
    struct raw_frame frame = {.owner = OWNER_SHIM};
    remote_address root = 0; // of the shims passed since the last frame
    for (size_t steps = 0; is_outside(attempt, *address); steps++, *address = frame.previous) {
        // In an older chunk, the callers are just before.
        size_t before = frame.owner == OWNER_THREAD ? *address % PAGE_BYTES : 0;
        if (steps + frames->count > MAX_FRAMES_WALKED || !fetch(attempt, *address, before, &frame))
            return false;
        if (frame.owner == OWNER_SHIM) {
            root = root ? root : *address;
            *shim_slot(attempt, root) = (struct shim){root, frame.previous};
        } else if (frame_has_started(&frame)) {
            if (callee && !frame_is_likely_caller(&frame, callee) &&
                (attempt->has_left || attempt->number < STRICT_ATTEMPTS))
                return false;
            array_push(frames, frame);
            callee = array_last(frames);
            root = 0;
        }
    }
    return true;
}

// Appends the goal's frames from its leaf down, with what lies between and under them.
static bool link_goal(struct attempt *attempt)
{
    const raw_frames *goal = goal_of(attempt);
    raw_frames *frames = &attempt->walk->reader->frames;
    for (size_t count = goal->count; count;) {
        const struct raw_frame *frame = &goal->items[--count];
        if (frame_has_started(frame))
            array_push(frames, *frame);
        if (is_over_plain_shim(attempt, count))
            continue;
        remote_address address = frame->previous;
        size_t linked = frames->count;
        if (is_outside(attempt, address))
            attempt->depth = MAX(attempt->depth, count + 1);
        if (!follow(attempt, &address, frame))
            return false;

        // A generator that has yielded has no caller, which would look like the root.
        size_t below = find_in_goal(goal, count, address);
        bool is_root = !address && !count &&
                       (attempt->is_root_chunk ||
                        (frames->count > linked && array_last(frames)->owner == OWNER_THREAD));
        if (!below && !is_root)
            return false;
        if (below && frames->count > linked)
            frame_note_resumption(&goal->items[below - 1]);
        count = below;
    }
    return true;
}

// The frame of the innermost generator that the thread state names, unless the stack has it
// already. Each running generator adds an item to a list of exception states. So do Cython's
// coroutines, which have no frames.
static remote_address unexplained_generator(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    const struct layout *layout = walk->layout;
    remote_address item = view_word(walk->thread, layout->thread_exception_stack);
    for (int i = 0; i < MAX_FOREIGN_COROUTINES; i++) {
        remote_address address = item - layout->generator_exception_item + layout->generator_frame;
        bool is_threads_own = item - walk->state->address < (size_t)layout->thread_size;
        if (!item || is_threads_own || raw_frames_include(&walk->reader->frames, address))
            return 0;
        struct raw_frame frame;
        bool was_late = attempt->is_late;
        bool is_frame = fetch(attempt, address, 0, &frame) && frame.owner == OWNER_GENERATOR;
        attempt->is_late = was_late; // nothing rests on it yet
        if (is_frame)
            return address;
        item = python_field(walk->codes->python, item, layout->exception_item_previous);
    }
    return 0;
}

// From 3.12 to 3.13, a frame that has resumed a generator stops being marked as executing.
static bool has_handed_over(const struct attempt *attempt, const struct raw_frame *frame)
{
    return attempt->walk->layout->frame_stack_depth != ABSENT && !frame->is_executing &&
           frame_instruction(frame) == INSTRUCTION_ITERATE;
}

static void move_to_front(raw_frames *frames, size_t first, raw_frames *scratch)
{
    scratch->count = 0;
    for (size_t i = 0; i < frames->count; i++)
        array_push(scratch, frames->items[(first + i) % frames->count]);
    raw_frames_swap(frames, scratch);
}

static void remember_generator(struct stack_habits *habits, remote_address address)
{
    size_t at = 0;
    while (at + 1 < COUNT_OF(habits->generators) && habits->generators[at] != address)
        at++;
    memmove(habits->generators + 1, habits->generators, at * sizeof address);
    habits->generators[0] = address;
}

// Puts the generator whose frame is at `start` on top of the stack, if it runs there.
static bool try_generator(struct attempt *attempt, remote_address start, bool is_innermost)
{
    struct stack_reader *reader = attempt->walk->reader;
    const raw_frames *goal = goal_of(attempt);
    size_t linked = reader->frames.count;
    bool was_late = attempt->is_late;
    remote_address address = start;
    if (start && !raw_frames_include(&reader->frames, start) && follow(attempt, &address, NULL) &&
        reader->frames.count > linked) {
        const struct raw_frame *top = &reader->frames.items[linked];
        size_t below = find_in_goal(goal, goal->count, address);
        bool may_be_top = top->owner == OWNER_GENERATOR && !has_handed_over(attempt, top) &&
                          (is_innermost || frame_instruction(top) != INSTRUCTION_ITERATE);
        if (may_be_top && below == goal->count && (below || !address)) {
            move_to_front(&reader->frames, linked, &reader->seen);
            return true;
        }
        // It may be running under a shim that was skipped.
        if (is_innermost && below && below < goal->count && is_over_plain_shim(attempt, below)) {
            frame_note_resumption(&goal->items[below - 1]);
            attempt->depth = MAX(attempt->depth, below + 1);
            attempt->has_missed_generator = true;
        }
    }
    reader->frames.count = linked;
    attempt->is_late = was_late;
    return false;
}

// The true leaf may be a generator that the chunk's leaf has resumed. The chunk cannot say.
static bool link_leaf(struct attempt *attempt)
{
    struct stack_habits *habits = attempt->walk->habits;
    const raw_frames *goal = goal_of(attempt);
    const struct raw_frame *leaf = goal->count ? array_last(goal) : NULL;
    remote_address named = unexplained_generator(attempt);
    bool is_certain = leaf && has_handed_over(attempt, leaf);
    bool is_expected = is_certain || (leaf && frame_resumes_generators(leaf));
    if (!named && !is_expected) {
        attempt->doubts_leaf = false;
        return true;
    }

    attempt->doubts_leaf = true;
    if (named)
        remember_generator(habits, named);
    bool is_found = try_generator(attempt, named, true);
    for (size_t i = 0; is_expected && !is_found && i < COUNT_OF(habits->generators); i++)
        is_found =
            habits->generators[i] != named && try_generator(attempt, habits->generators[i], false);
    enum agreement agreement = compare_afterwards(attempt);
    if (is_expected)
        return is_found ? agreement != DISAGREES : agreement == AGREES && !named && !is_certain;
    if (agreement == AGREES) {
        // A tight loop can come back to the same instruction, having run the generator from its
        // `for`.
        attempt->sightings = is_found ? attempt->sightings + 1 : 0;
        is_found &= !leaf || frame_instruction(leaf) == INSTRUCTION_ITERATE ||
                    (!leaf->code->has_iteration && frame_can_have_callee(leaf)) ||
                    attempt->sightings >= SIGHTINGS_NEEDED;
        if (is_found && leaf)
            frame_note_resumption(leaf);
        return is_found;
    }

    // The thread has moved on, and the generator that it names started since.
    attempt->doubts_leaf = false;
    attempt->walk->reader->frames.count = 0;
    attempt->is_late = false;
    return link_goal(attempt);
}

bool attempt_link(struct attempt *attempt)
{
    attempt->walk->reader->frames.count = 0;
    attempt->is_late = attempt->has_missed_generator = false;
    if (!link_goal(attempt) || !link_leaf(attempt) || attempt->has_missed_generator)
        return false;
    return attempt->doubts_leaf || !attempt->depth || compare_afterwards(attempt) != DISAGREES;
}

void attempt_give_up(const struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    const raw_frames *goal = goal_of(attempt);
    walk->reader->frames.count = 0;
    walk->reader->is_torn = true;
    if (attempt->doubts_leaf || !goal->count || frame_resumes_generators(array_last(goal)))
        walk_add_gap(walk);
    for (size_t i = goal->count; i-- > 0;) {
        const struct raw_frame *frame = &goal->items[i];
        if (frame_has_started(frame))
            array_push(&walk->reader->frames, *frame);
        if (frame->previous && !find_in_goal(goal, i, frame->previous) &&
            !is_over_plain_shim(attempt, i))
            walk_add_gap(walk);
    }
}
