#include "cpython/stack/look.h"

// How many of the sample's frames a later copy of the chunk still has. Those before its start are
// taken on trust.
static size_t count_shared(struct walk *walk, remote_address start, struct view copy)
{
    const raw_frames *sample = &walk->reader->sample;
    bool is_calling = true;
    for (size_t i = 0; i < sample->count; i++) {
        const struct raw_frame *frame = &sample->items[i];
        struct view bytes = view_from(copy, frame->address - start);
        struct raw_frame now;
        if (frame->address < start)
            continue;
        if (!is_calling || frame_code_address(walk->layout, bytes) != frame->code->address ||
            !frame_decode(walk->codes, frame->address, bytes, &now) || now.owner == OWNER_SHIM)
            return i;
        bool has_moved = now.unit != frame->unit;
        // Its caller may be a frame that never starts, which the sample leaves out.
        bool has_same_caller =
            now.previous == frame->previous ||
            (walk_is_in_chunk(walk, now.previous) && now.previous != (i ? frame[-1].address : 0));
        if (!has_same_caller || (frame_is_at_exit(&now) && (has_moved || i + 1 == sample->count)))
            return i;
        is_calling = !has_moved || frame_can_have_callee(&now);
    }
    return sample->count;
}

// How many of the sample's frames are at one instruction in both of a look's copies. A loop can
// leave a function and be back in it within a look, but seldom by the same call.
static size_t count_still(const struct walk *walk, const struct look *look)
{
    const raw_frames *sample = &walk->reader->sample;
    for (size_t i = 0; i < sample->count; i++) {
        int64_t offset =
            (int64_t)(sample->items[i].address - look->window) + walk->layout->frame_instruction;
        if (view_word(look->chunk[0], offset) != view_word(look->chunk[1], offset))
            return i;
    }
    return sample->count;
}

bool look_is_within(struct walk *walk, size_t number, size_t depth)
{
    struct look *look = &walk->reader->looks.items[number];
    if (!depth || !look->chunk[1].size)
        return !depth;
    if (!look->is_compared) {
        size_t before = number == walk->sample_look
                            ? SIZE_MAX
                            : count_shared(walk, look->window, look->chunk[0]);
        size_t after = count_shared(walk, look->window, look->chunk[1]);
        size_t still = count_still(walk, look);
        look->shared = MIN(MIN(before, after), still + 1);
    }
    look->is_compared = true;
    return look->shared >= depth;
}

bool look_is_outside(struct walk *walk, size_t look, size_t depth)
{
    return walk->reader->looks.items[look].chunk[1].size && !look_is_within(walk, look, depth);
}

size_t look_count_at_leaf(const struct walk *walk)
{
    remote_address address =
        array_last(&walk->reader->sample)->address + walk->layout->frame_instruction;
    uint64_t instruction = view_word(walk->chunk_copy, (int64_t)(address - walk->chunk));
    size_t count = 0;
    array_each(look, &walk->reader->looks) {
        uint64_t seen = view_word(look->chunk[1], (int64_t)(address - look->window));
        if (seen && seen != instruction)
            return SIZE_MAX;
        count += seen != 0;
    }
    return count;
}
