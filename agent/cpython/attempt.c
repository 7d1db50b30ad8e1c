#include "cpython/attempt.h"

#define STRICT_ATTEMPTS 5 // a thread that stays put for these may have an unlikely caller

static bool follows_directly(const raw_frames *frames, size_t index)
{
    return index && frames->items[index].previous == frames->items[index - 1].address;
}

static bool is_outside(const struct attempt *attempt, remote_address address)
{
    return address && address - attempt->before.address >= attempt->before.copy.size;
}

// Lines matter only where something outside the chunk is called. That something may be at a new
// address each time: `adopts` takes it into the goal.
static enum agreement compare(const struct attempt *attempt, const struct chunk *chunk, bool adopts)
{
    const raw_frames *goal = attempt->goal;
    raw_frames *seen = &attempt->walk->reader->seen;
    if (!chunk->address)
        return AGREES;
    bool is_complete = chunk_scan(attempt->walk->codes, chunk, seen);
    size_t depth = attempt->doubts_leaf ? goal->count : attempt->depth;
    size_t callers = attempt->doubts_leaf || !depth ? depth : depth - 1;
    bool agrees =
        chunk->copy.size && (!attempt->doubts_leaf || (is_complete && seen->count == depth));
    for (size_t i = 0; i < depth; i++) {
        struct raw_frame *wanted = &goal->items[i];
        if (i == seen->count || wanted->code != seen->items[i].code)
            return i < callers ? DISAGREES : SAME_CALLERS;
        bool calls_out = i + 1 < depth ? !follows_directly(goal, i + 1) : attempt->doubts_leaf;
        if (adopts && is_outside(attempt, wanted->previous) &&
            is_outside(attempt, seen->items[i].previous))
            wanted->previous = seen->items[i].previous;
        agrees &= wanted->previous == seen->items[i].previous &&
                  (!calls_out || wanted->unit == seen->items[i].unit);
    }
    return agrees ? AGREES : SAME_CALLERS;
}

bool attempt_starts_at_goal(struct attempt *attempt)
{
    return compare(attempt, &attempt->before, true) == AGREES;
}

enum agreement attempt_compare_afterwards(struct attempt *attempt)
{
    struct snapshot *snapshot = attempt->walk->snapshot;
    if (attempt->is_late || !attempt->after.copy.size)
        attempt->after.copy =
            snapshot_read_now(snapshot, attempt->before.address, attempt->before.copy.size);
    return compare(attempt, &attempt->after, false);
}

// Its own, or else one to take. Two that are in use at once must not keep evicting each other.
static struct shim *shim_slot(const struct attempt *attempt, remote_address address)
{
    struct stack_habits *habits = attempt->walk->habits;
    size_t at = hash_mix(0, address) % COUNT_OF(habits->shims);
    struct shim *first = &habits->shims[at], *second = &habits->shims[at ^ 1];
    return first->address && first->address != address &&
                   (!second->address || second->address == address)
               ? second
               : first;
}

bool attempt_is_over_plain_shim(const struct attempt *attempt, size_t index)
{
    const struct raw_frame *frame = &attempt->goal->items[index],
                           *caller = index ? frame - 1 : NULL;
    const struct shim *shim = shim_slot(attempt, frame->previous);
    if (!frame->previous || shim->address != frame->previous)
        return false;
    return caller ? shim->previous == caller->address && !frame_resumes_generators(caller)
                  : attempt->is_root_chunk && !shim->previous;
}

remote_address attempt_frame_of_item(const struct attempt *attempt, remote_address item)
{
    const struct layout *layout = attempt->walk->layout;
    bool is_threads_own = item - attempt->walk->state->address < (size_t)layout->thread_size;
    return !item || is_threads_own
               ? 0
               : item - layout->generator_exception_item + layout->generator_frame;
}

remote_address attempt_generator_above(const struct attempt *attempt, struct view thread,
                                       const struct raw_frame *leaf)
{
    const struct layout *layout = attempt->walk->layout;
    return view_word(thread, layout->thread_chunk_top) == leaf->address + leaf->code->frame_size
               ? attempt_frame_of_item(attempt, view_word(thread, layout->thread_exception_stack))
               : 0;
}

bool attempt_fetch(struct attempt *attempt, remote_address address, size_t before,
                   struct raw_frame *frame)
{
    bool was_foreseen;
    bool is_frame = walk_fetch_frame(attempt->walk, address, before, &was_foreseen, frame);
    attempt->is_late |= !was_foreseen;
    return is_frame;
}

bool attempt_follow(struct attempt *attempt, remote_address *address,
                    const struct raw_frame *callee)
{
    raw_frames *frames = &attempt->walk->reader->frames;
    struct raw_frame frame = {.owner = OWNER_SHIM};
    remote_address root = 0; // of the shims passed since the last frame
    for (size_t steps = 0; is_outside(attempt, *address); steps++, *address = frame.previous) {
        // In an older chunk, the callers are just before.
        size_t before = frame.owner == OWNER_THREAD ? *address % PAGE_BYTES : 0;
        if (steps + frames->count > MAX_FRAMES_WALKED ||
            !attempt_fetch(attempt, *address, before, &frame))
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

bool attempt_link_goal(struct attempt *attempt)
{
    const raw_frames *goal = attempt->goal;
    raw_frames *frames = &attempt->walk->reader->frames;
    for (size_t count = goal->count; count;) {
        for (size_t i = 0; count == attempt->under_stages && i < attempt->stage_count; i++)
            array_push(frames, attempt->stages[i]);
        const struct raw_frame *frame = &goal->items[--count];
        if (frame_has_started(frame))
            array_push(frames, *frame);
        if ((count && count == attempt->under_stages) || attempt_is_over_plain_shim(attempt, count))
            continue;
        remote_address address = frame->previous;
        size_t linked = frames->count;
        if (is_outside(attempt, address))
            attempt->depth = MAX(attempt->depth, count + 1);
        if (!attempt_follow(attempt, &address, frame))
            return false;

        // A generator that has yielded has no caller, which would look like the root.
        size_t below = chunk_count_up_to(goal, count, address);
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

void attempt_give_up(const struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    const raw_frames *goal = attempt->goal;
    walk->reader->frames.count = 0;
    walk->reader->is_torn = true;
    if (attempt->doubts_leaf || !goal->count || frame_resumes_generators(array_last(goal)))
        walk_add_gap(walk);
    for (size_t i = goal->count; i-- > 0;) {
        const struct raw_frame *frame = &goal->items[i];
        if (frame_has_started(frame))
            array_push(&walk->reader->frames, *frame);
        if (frame->previous && !chunk_count_up_to(goal, i, frame->previous) &&
            !attempt_is_over_plain_shim(attempt, i))
            walk_add_gap(walk);
    }
}
