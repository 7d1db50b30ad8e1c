#include "cpython/stack/stack.h"

#include "cpython/stack/chunk_stack.h"
#include "cpython/stack/heap_stack.h"

void stack_reader_init(struct stack_reader *reader)
{
    *reader = (struct stack_reader){0};
    snapshot_init(&reader->snapshot);
}

void stack_reader_fini(struct stack_reader *reader)
{
    snapshot_fini(&reader->snapshot);
    array_fini(&reader->sample);
    array_fini(&reader->scratch);
    array_fini(&reader->wanted);
    array_fini(&reader->looks);
    array_fini(&reader->sightings);
    array_fini(&reader->frames);
}

void stack_cache_fini(struct stack_cache *cache)
{
    array_fini(&cache->likely);
    array_fini(&cache->positions);
}

bool stack_read(struct stack_reader *reader, struct code_cache *codes,
                const struct thread_state *state, struct stack_cache *cache, bool may_run)
{
    const struct layout *layout = &codes->python->layout;
    struct walk walk = {reader, &reader->snapshot, codes, layout, state, cache, .may_run = may_run};
    reader->frames.count = 0;
    if (!(layout->thread_frame == ABSENT ? chunk_stack_read(&walk) : heap_stack_read(&walk)))
        return false;

    reader->is_torn = false;
    array_each(frame, &reader->frames)
        reader->is_torn |= !frame->code || (frame->unit == UNKNOWN_UNIT && !frame_line(frame));
    reader->is_attached = view_int(walk.thread, layout->thread_attachment) == 1;
    reader->asyncio_task =
        layout->thread_asyncio_task == ABSENT
            ? 0
            : view_word(walk.thread, layout->thread_size + layout->thread_asyncio_task);
    return true;
}
