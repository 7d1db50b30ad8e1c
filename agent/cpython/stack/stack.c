#include "cpython/stack/stack.h"

#include "cpython/stack/chunk_stack.h"
#include "cpython/stack/heap_stack.h"

#define POOL_SIZE (32 * MIB)

void stack_reader_init(struct stack_reader *reader)
{
    *reader = (struct stack_reader){0};
    snapshot_init(&reader->snapshot, POOL_SIZE);
}

void stack_reader_fini(struct stack_reader *reader)
{
    snapshot_fini(&reader->snapshot);
    array_fini(&reader->sample);
    array_fini(&reader->scratch);
    array_fini(&reader->wanted);
    array_fini(&reader->looks);
    array_fini(&reader->sightings);
    array_fini(&reader->still.frames);
    array_fini(&reader->frames);
}

void stack_cache_fini(struct stack_cache *cache)
{
    array_fini(&cache->likely);
    array_fini(&cache->positions);
}

static void conclude(struct stack_reader *reader, const struct layout *layout, struct view thread)
{
    reader->is_torn = false;
    array_each(frame, &reader->frames)
        reader->is_torn |= !frame->code || (frame->unit == UNKNOWN_UNIT && !frame_line(frame));
    reader->is_attached = view_int(thread, layout->thread_attachment) == 1;
    reader->asyncio_task =
        layout->thread_asyncio_task == ABSENT
            ? 0
            : view_word(thread, layout->thread_size + layout->thread_asyncio_task);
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
    conclude(reader, layout, walk.thread);
    remote_address generator = has_chunk ? reader->looks.items[walk.sample_look].generator : 0;
    reader->is_in_doubt =
        reader->is_torn || (generator && !raw_frames_include(&reader->frames, generator));
    reader->has_raced = reader->is_in_doubt || walk.is_looping;
    return true;
}

void stack_decode_still(struct stack_reader *reader, struct code_cache *codes,
                        const struct still_stack *stack, bool is_blocked)
{
    bool is_whole = stack->is_whole;
    struct raw_frame frame = {0};
    reader->frames.count = 0;
    array_each(copy, &stack->frames) {
        if (!frame_decode(codes, copy->address, copy->bytes, &frame)) {
            is_whole = false;
            break;
        }
        if (frame.owner != OWNER_SHIM && frame_has_started(&frame))
            array_push(&reader->frames, frame);
    }
    // For a few instructions, a generator that yields has no caller, and 3.11's new loop no frame.
    is_whole &= is_blocked || (reader->frames.count && frame.owner != OWNER_GENERATOR);
    if (!is_whole)
        array_push(&reader->frames, (struct raw_frame){0});
    conclude(reader, &codes->python->layout, stack->thread);
    reader->is_in_doubt = reader->has_raced = false;
}

bool stack_read_still(struct stack_reader *reader, struct code_cache *codes,
                      const struct thread_state *state, bool is_blocked)
{
    reader->wanted.count = 0;
    snapshot_begin(&reader->snapshot, codes->python->memory);
    if (!still_stack_copy(&reader->still, &reader->snapshot, &codes->python->layout, state,
                          &reader->wanted, MAX_FRAMES_WALKED))
        return false;
    stack_decode_still(reader, codes, &reader->still, is_blocked);
    return true;
}
