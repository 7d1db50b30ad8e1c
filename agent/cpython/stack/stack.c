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

static void conclude(const struct walk *walk)
{
    struct stack_reader *reader = walk->reader;
    const struct layout *layout = walk->layout;
    reader->is_torn = false;
    array_each(frame, &reader->frames)
        reader->is_torn |= !frame->code || (frame->unit == UNKNOWN_UNIT && !frame_line(frame));
    reader->is_attached = view_int(walk->thread, layout->thread_attachment) == 1;
    reader->asyncio_task =
        layout->thread_asyncio_task == ABSENT
            ? 0
            : view_word(walk->thread, layout->thread_size + layout->thread_asyncio_task);
}

bool stack_read(struct stack_reader *reader, struct code_cache *codes,
                const struct thread_state *state, struct stack_cache *cache, bool may_run)
{
    const struct layout *layout = &codes->python->layout;
    struct walk walk = {reader, &reader->snapshot, codes, layout, state, cache, .may_run = may_run};
    bool has_chunk = layout->thread_frame == ABSENT;
    reader->frames.count = 0;
    if (!(has_chunk ? chunk_stack_read(&walk) : heap_stack_read(&walk)))
        return false;
    conclude(&walk);
    remote_address generator = has_chunk ? reader->looks.items[walk.sample_look].generator : 0;
    reader->is_in_doubt =
        has_chunk &&
        (reader->is_torn || (generator && !raw_frames_include(&reader->frames, generator)));
    return true;
}

bool stack_read_still(struct stack_reader *reader, struct code_cache *codes,
                      const struct thread_state *state)
{
    const struct python *python = codes->python;
    const struct layout *layout = &python->layout;
    struct walk walk = {reader, &reader->snapshot, codes, layout, .state = state};
    snapshot_begin(walk.snapshot, python->memory);
    if (!walk_take_snapshot(&walk, walk_add_thread(&walk)))
        return false;
    struct raw_frame frame = {.previous = view_word(walk.thread, layout->thread_current_frame)};
    if (layout->cframe_current_frame != ABSENT)
        frame.previous = python_field(python, frame.previous, layout->cframe_current_frame);
    reader->frames.count = 0;
    for (size_t steps = 0; frame.previous; steps++) {
        if (steps == MAX_FRAMES_WALKED || !walk_fetch_frame(&walk, frame.previous, 0, &frame)) {
            walk_add_gap(&walk);
            break;
        }
        if (frame.owner != OWNER_SHIM && frame_has_started(&frame))
            array_push(&reader->frames, frame);
    }
    conclude(&walk);
    reader->is_in_doubt = false;
    return true;
}
