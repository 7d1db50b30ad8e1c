#include "cpython/walk.h"

void stack_reader_init(struct stack_reader *reader)
{
    *reader = (struct stack_reader){0};
    snapshot_init(&reader->snapshot);
    snapshot_init(&reader->aside);
}

void stack_reader_fini(struct stack_reader *reader)
{
    snapshot_fini(&reader->snapshot);
    snapshot_fini(&reader->aside);
    array_fini(&reader->goal);
    array_fini(&reader->seen);
    array_fini(&reader->spare);
    array_fini(&reader->likely);
    array_fini(&reader->frames);
}

void stack_habits_fini(struct stack_habits *habits)
{
    array_fini(&habits->elsewhere);
    array_fini(&habits->places);
}

void walk_add_thread(struct walk *walk)
{
    const struct layout *layout = walk->layout;
    size_t extra = layout->thread_asyncio_task == ABSENT ? 0 : layout->thread_asyncio_task + 8;
    walk->thread_region =
        snapshot_add(walk->snapshot, walk->state->address, layout->thread_size + extra);
}

bool walk_take_snapshot(struct walk *walk)
{
    snapshot_take(walk->snapshot);
    walk->regions_copied += walk->snapshot->regions.count;
    walk->thread = snapshot_view(walk->snapshot, walk->thread_region);
    if (!walk->thread.size) // Something before it was unmapped.
        walk->thread =
            snapshot_read_now(walk->snapshot, walk->state->address, walk->layout->thread_size);
    return thread_state_matches(walk->layout, walk->state, walk->thread);
}

bool walk_fetch_frame(struct walk *walk, remote_address address, size_t before, bool *was_foreseen,
                      struct raw_frame *frame)
{
    struct view bytes =
        snapshot_fetch(walk->snapshot, address, walk->layout->frame_size, before, was_foreseen);
    return frame_decode(walk->codes, address, bytes, frame);
}

void walk_add_gap(struct walk *walk)
{
    array_push(&walk->reader->frames, (struct raw_frame){0});
    walk->reader->is_torn = true;
}

bool stack_read(struct stack_reader *reader, struct code_cache *codes,
                const struct thread_state *state, struct stack_habits *habits)
{
    const struct layout *layout = &codes->python->layout;
    struct walk walk = {reader, &reader->snapshot, codes, layout, state, habits, .thread = {0}};
    reader->frames.count = 0;
    reader->is_torn = false;
    if (!(layout->thread_frame == ABSENT ? walk_chunked_stack(&walk) : walk_heap_stack(&walk)))
        return false;
    reader->is_attached = view_int(walk.thread, layout->thread_attachment) == 1;
    reader->asyncio_task =
        layout->thread_asyncio_task == ABSENT
            ? 0
            : view_word(walk.thread, layout->thread_size + layout->thread_asyncio_task);
    return true;
}
