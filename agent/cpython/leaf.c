#include "cpython/leaf.h"

#include "cpython/held.h"

#define SIGHTINGS_NEEDED 5
#define MAX_FOREIGN_COROUTINES 4
#define ATTEMPTS_AT_ONE_ADDRESS 32
#define ATTEMPTS_TO_BE_NAMED 24
#define MAX_FORESEEN 8

void leaf_foresee(const struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    const struct layout *layout = walk->layout;
    extents *elsewhere = &walk->habits->elsewhere;
    remote_address frame =
        attempt_frame_of_item(attempt, view_word(walk->thread, layout->thread_exception_stack));
    if (layout->is_free_threaded && frame && elsewhere->count < MAX_FORESEEN)
        extents_add(elsewhere, (struct extent){frame, layout->frame_size});
}

// The frame of the innermost generator that the thread state names, unless the stack has it
// already. It also names Cython's coroutines, which have no frames.
static remote_address unexplained_generator(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    remote_address item = view_word(walk->thread, walk->layout->thread_exception_stack);
    for (int i = 0; i < MAX_FOREIGN_COROUTINES; i++) {
        remote_address address = attempt_frame_of_item(attempt, item);
        if (!address || raw_frames_include(&walk->reader->frames, address))
            return 0;
        struct raw_frame frame;
        bool was_late = attempt->is_late;
        bool is_frame =
            attempt_fetch(attempt, address, 0, &frame) && frame.owner == OWNER_GENERATOR;
        attempt->is_late = was_late; // nothing rests on it yet
        if (is_frame)
            return address;
        item = python_field(walk->codes->python, item, walk->layout->exception_item_previous);
        if (!item) // It has ended since, and left the list.
            return address;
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
    const raw_frames *goal = attempt->goal;
    size_t linked = reader->frames.count;
    bool was_late = attempt->is_late;
    remote_address address = start;
    if (start && !raw_frames_include(&reader->frames, start) &&
        attempt_follow(attempt, &address, NULL) && reader->frames.count > linked) {
        const struct raw_frame *top = &reader->frames.items[linked];
        size_t below = chunk_count_up_to(goal, goal->count, address);
        bool may_be_top = top->owner == OWNER_GENERATOR && !has_handed_over(attempt, top) &&
                          (is_innermost || frame_instruction(top) != INSTRUCTION_ITERATE);
        if (may_be_top && below == goal->count && (below || !address)) {
            move_to_front(&reader->frames, linked, &reader->seen);
            return true;
        }
        // It may be running under a shim that was skipped.
        if (is_innermost && below && below < goal->count &&
            attempt_is_over_plain_shim(attempt, below)) {
            frame_note_resumption(&goal->items[below - 1]);
            attempt->depth = MAX(attempt->depth, below + 1);
            attempt->has_missed_generator = true;
        }
    }
    reader->frames.count = linked;
    attempt->is_late = was_late;
    return false;
}

// The frame of the generator that `leaf` iterates over; or 0. Where generators keep their
// addresses, it must be one that has lately run.
static remote_address find_iterated(const struct attempt *attempt, const struct raw_frame *leaf)
{
    const struct walk *walk = attempt->walk;
    struct view bytes = chunk_frame(&attempt->before, leaf);
    if (frame_instruction(leaf) != INSTRUCTION_ITERATE)
        return 0;
    for (size_t i = 0; i < COUNT_OF(walk->habits->generators); i++)
        if (held_note(walk->layout, leaf->code, bytes, walk->habits->generators[i]))
            return walk->habits->generators[i];
    return walk->layout->is_free_threaded ? held_by(walk->layout, leaf->code, bytes) : 0;
}

// The thread state is from another moment than the frames, so a quick generator may run without
// being named.
static bool try_remembered(struct attempt *attempt)
{
    const struct stack_habits *habits = attempt->walk->habits;
    for (size_t i = 0; i < COUNT_OF(habits->generators); i++)
        if (try_generator(attempt, habits->generators[i], false))
            return true;
    return false;
}

// For a leaf that is known to resume generators where it is.
static bool link_expected(struct attempt *attempt, const struct raw_frame *leaf,
                          remote_address named)
{
    remote_address iterated = find_iterated(attempt, leaf);
    attempt->has_generator |= named || has_handed_over(attempt, leaf);
    // Another may be a successor at a new address, but in a pipeline rather a stage that is easier.
    bool may_change = !leaf->code->drives_pipeline && (attempt->number > ATTEMPTS_AT_ONE_ADDRESS ||
                                                       attempt->walk->layout->is_free_threaded);
    if (!attempt->generator || may_change)
        attempt->generator =
            attempt_generator_above(attempt, attempt->walk->thread, leaf) ? named : 0;
    remote_address sought = attempt->generator ? attempt->generator : iterated;
    bool may_seek = attempt->generator || attempt->number >= ATTEMPTS_TO_BE_NAMED;
    if (may_seek &&
        (sought ? try_generator(attempt, sought, sought == named) : try_remembered(attempt)))
        return attempt_compare_afterwards(attempt) != DISAGREES;
    // A tight loop can leave its `for` and be back between the two copies, but not time after time.
    bool seems_alone = !attempt->has_generator && attempt_compare_afterwards(attempt) == AGREES;
    attempt->sightings = seems_alone ? attempt->sightings + 1 : 0;
    return seems_alone && (!iterated || attempt->sightings >= SIGHTINGS_NEEDED);
}

// For any other leaf, or none, when the thread state names a generator all the same.
static bool link_unexpected(struct attempt *attempt, const struct raw_frame *leaf,
                            remote_address named)
{
    bool is_found = try_generator(attempt, named, true);
    // Over a pipeline, one that does not run above the leaf is a stage that has been resumed since.
    if ((is_found || !attempt->stage_count) && attempt_compare_afterwards(attempt) == AGREES) {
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
    return attempt_link_goal(attempt);
}

bool leaf_link(struct attempt *attempt)
{
    if (attempt->under_stages && attempt->under_stages == attempt->goal->count)
        return true;
    const struct raw_frame *leaf = attempt->goal->count ? array_last(attempt->goal) : NULL;
    remote_address named = unexplained_generator(attempt);
    if (leaf && has_handed_over(attempt, leaf))
        frame_note_resumption(leaf);
    bool is_expected = leaf && frame_resumes_generators(leaf);
    attempt->doubts_leaf = named || is_expected;
    if (named)
        remember_generator(attempt->walk->habits, named);
    if (is_expected)
        return link_expected(attempt, leaf, named);
    return !named || link_unexpected(attempt, leaf, named);
}
