#include "cpython/held.h"

#define SLOT_SIZE sizeof(remote_address)

static size_t first_slot(const struct layout *layout, const struct code *code)
{
    return layout->frame_size + code->local_count * SLOT_SIZE;
}

static size_t end_of_slots(const struct code *code, struct view frame)
{
    return MIN(code->frame_size, frame.size);
}

static remote_address read_slot(const struct layout *layout, struct view frame, size_t slot)
{
    remote_address object = frame_untag(layout, view_word(frame, (int64_t)slot));
    return object ? object + layout->generator_frame : 0;
}

bool held_note(const struct layout *layout, struct code *code, struct view frame,
               remote_address generator)
{
    for (size_t slot = first_slot(layout, code); generator && slot < end_of_slots(code, frame);
         slot += SLOT_SIZE) {
        if (read_slot(layout, frame, slot) == generator) {
            code->generator_slot = slot;
            return true;
        }
    }
    return false;
}

static bool is_running_generator(struct walk *walk, remote_address address)
{
    struct view copy = snapshot_read_now(walk->snapshot, address, walk->layout->frame_size);
    struct raw_frame frame;
    return view_byte(copy, walk->layout->frame_owner) == walk->layout->owner_generator &&
           frame_decode(walk->codes, address, copy, &frame) && frame.previous;
}

void held_learn_slot(struct walk *walk, struct code *code, struct view frame, int *questions)
{
    // From the top, where an inner loop's is.
    for (size_t slot = end_of_slots(code, frame);
         slot > first_slot(walk->layout, code) && *questions; --*questions) {
        slot -= SLOT_SIZE;
        if (is_running_generator(walk, read_slot(walk->layout, frame, slot))) {
            code->generator_slot = slot;
            return;
        }
    }
}

remote_address held_by(const struct layout *layout, const struct code *code, struct view frame)
{
    return code->generator_slot ? read_slot(layout, frame, code->generator_slot) : 0;
}
