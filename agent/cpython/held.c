#include "cpython/held.h"

#include <stdalign.h>

#define MAX_TRIES 96

static remote_address read_slot(const struct layout *layout, const struct chunk *chunk,
                                const struct raw_frame *frame, size_t slot)
{
    int64_t at = (int64_t)(frame->address - chunk->address + slot);
    return frame_untag(layout, view_word(chunk->copy, at)) + layout->generator_frame;
}

bool held_is_by(const struct attempt *attempt, const struct raw_frame *frame,
                remote_address generator)
{
    const struct layout *layout = attempt->walk->layout;
    struct code *code = frame->code;
    if (!generator || frame_instruction(frame) != INSTRUCTION_ITERATE)
        return false;
    size_t slot = layout->frame_size + code->local_count * sizeof generator;
    size_t end = MIN(code->frame_size, attempt->before.copy.size);
    for (; slot < end; slot += sizeof generator) {
        if (read_slot(layout, &attempt->before, frame, slot) == generator) {
            code->generator_slot = slot;
            return true;
        }
    }
    return false;
}

remote_address held_guess(const struct attempt *attempt, const struct raw_frame *frame)
{
    const struct layout *layout = attempt->walk->layout;
    return frame->code->generator_slot && frame_instruction(frame) == INSTRUCTION_ITERATE
               ? read_slot(layout, &attempt->before, frame, frame->code->generator_slot)
               : 0;
}

// How many of the goal's frames lie under the generator; 0 if there is none.
static size_t count_under(const struct attempt *attempt)
{
    const raw_frames *goal = attempt->goal;
    if (goal->count && frame_resumes_generators(array_last(goal)))
        return held_guess(attempt, array_last(goal)) ? goal->count : 0;
    for (size_t count = goal->count; count-- > 1;)
        if (held_is_by(attempt, &goal->items[count - 1], goal->items[count].previous))
            return count;
    return 0;
}

// Whether the goal's first `count` frames are in a later copy, as far as that reaches.
static bool has_frames(const struct attempt *attempt, const struct chunk *chunk, size_t count)
{
    const struct raw_frame *frames = attempt->goal->items;
    for (size_t i = count; i-- > 0 && frames[i].address >= chunk->address;) {
        struct raw_frame seen;
        struct view bytes = view_from(chunk->copy, frames[i].address - chunk->address);
        if (!frame_decode(attempt->walk->codes, frames[i].address, bytes, &seen) ||
            seen.code != frames[i].code || frame_instruction(&seen) == INSTRUCTION_EXIT)
            return false;
    }
    return true;
}

// Each copy of a generator is followed by one of the chunk, which says whether it was still the
// loop's, and if not, which is now. That asks less of a quick generator than two copies that agree
// with the goal, and assumes that it runs while its loop waits for it.
static bool catch_running(struct attempt *attempt, size_t count, struct raw_frame *generator)
{
    struct walk *walk = attempt->walk;
    const struct raw_frame *loop = &attempt->goal->items[count - 1],
                           *callee = count < attempt->goal->count ? loop + 1 : NULL;
    alignas(CACHE_LINE) uint8_t frame_copy[MAX_FRAME_SIZE], chunk_copy[PAGE_BYTES];
    remote_address end = loop->address + loop->code->generator_slot + sizeof end;
    remote_address start =
        MAX(attempt->before.address, end - end % CACHE_LINE + CACHE_LINE - PAGE_BYTES);
    struct chunk chunk = {start, {chunk_copy, end - start}, 0};

    remote_address address = held_guess(attempt, loop);
    bool is_there = true;
    for (int tries = 0; tries < MAX_TRIES && start <= loop->address; tries++) {
        struct region regions[] = {{address, walk->layout->frame_size, frame_copy},
                                   {start, chunk.copy.size, chunk_copy}};
        if (walk->snapshot->memory->gather(walk->snapshot->memory, regions, 2) != 2)
            return false;
        bool was_there = is_there;
        if (!(is_there = has_frames(attempt, &chunk, count)))
            continue;
        address = read_slot(walk->layout, &chunk, loop, loop->code->generator_slot);
        if (!was_there || address != regions->address ||
            !frame_decode(walk->codes, address, (struct view){frame_copy, regions->size},
                          generator) ||
            generator->owner != OWNER_GENERATOR || !generator->previous)
            continue;
        // One that iterates may have another above it.
        if (!callee)
            return frame_instruction(generator) != INSTRUCTION_ITERATE;
        if (frame_is_likely_caller(generator, callee))
            return true;
    }
    return false;
}

bool held_catch(struct attempt *attempt)
{
    size_t count = count_under(attempt);
    if (!count || !catch_running(attempt, count, &attempt->held))
        return false;
    attempt->held.address = held_guess(attempt, &attempt->goal->items[count - 1]);
    attempt->under_held = count;
    return true;
}
