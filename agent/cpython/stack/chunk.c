#include "cpython/stack/chunk.h"

// A chunk that has been freed and mapped again is all zeros for a moment.
bool chunk_is_root(const struct layout *layout, struct view copy)
{
    return !view_word(copy, layout->chunk_previous) && view_word(copy, layout->chunk_size);
}

static bool is_called_inline(const struct raw_frame *frame, const struct raw_frame *caller)
{
    return caller && frame->previous == caller->address && !frame->is_entry;
}

// A frame that has not started calls nothing, but for the one before an __init__: it never starts.
static bool is_in_inline_call(const struct raw_frame *frame)
{
    return frame_has_started(frame)
               ? !frame->is_executing && frame_instruction(frame) == INSTRUCTION_CALL
               : frame->code->first_traceable >= frame->code->unit_count;
}

// `caller` is the frame before it in the chunk, if that is live.
static bool is_live(const struct layout *layout, const struct chunk *chunk,
                    const struct raw_frame *frame, const struct raw_frame *caller)
{
    bool is_below_hint = frame->address < chunk->top_hint;
    // Only a finalizer or a signal handler runs above a plain instruction, and those are rare.
    if (caller && !frame_can_have_callee(caller) && !is_below_hint)
        return false;

    // From 3.14 a frame loses its code when it is popped. The time of clearing it is its caller's.
    if (layout->frame_stack_depth == ABSENT)
        return frame_has_started(frame) && frame_instruction(frame) != INSTRUCTION_RETURN;

    // Before that, it is left with nothing on its value stack...
    if (frame->is_executing || frame->stack_depth > (int64_t)frame->code->local_count)
        return true;
    // ...like a live frame whose callee is just being pushed or popped.
    return !frame_is_at_exit(frame) && frame_has_started(frame) &&
           (is_below_hint || is_called_inline(frame, caller));
}

// Past the top lie the locals of old frames. Asking the target about each would cost every tick.
static bool is_litter(const struct code_cache *codes, struct view bytes,
                      const struct raw_frame *last)
{
    const struct layout *layout = &codes->python->layout;
    return !code_cache_has(codes, frame_code_address(layout, bytes)) &&
           !(last && view_word(bytes, layout->frame_previous) == last->address);
}

bool chunk_scan(struct code_cache *codes, const struct chunk *chunk, raw_frames *frames)
{
    const struct layout *layout = &codes->python->layout;
    uint64_t whole_size = view_word(chunk->copy, layout->chunk_size);
    // The root chunk leaves its first word unused.
    size_t offset = layout->chunk_frames + (chunk_is_root(layout, chunk->copy) ? 8 : 0);
    size_t live = 0;
    bool complete = true;
    frames->count = 0;
    while (offset + layout->frame_size <= whole_size) {
        struct raw_frame frame;
        remote_address address = chunk->address + offset;
        complete = offset + layout->frame_size <= chunk->copy.size;
        struct view bytes = view_from(chunk->copy, offset);
        const struct raw_frame *last = frames->count ? array_last(frames) : NULL;
        if ((address >= chunk->top_hint && is_litter(codes, bytes, last)) ||
            !frame_decode(codes, address, bytes, &frame) || frame.owner != OWNER_THREAD)
            break;
        // The copy takes time too. If a caller is not calling, what follows it has either returned
        // or begun since, and the stack as it was when the caller was copied ends there.
        // But a frame that waits at its start may be one that an evaluator has replaced.
        bool is_uncalled = is_called_inline(&frame, last) && !is_in_inline_call(last);
        if (is_uncalled && !(frame_is_at_start(&frame) && address < chunk->top_hint))
            break;

        bool frame_is_live =
            !is_uncalled && is_live(layout, chunk, &frame, live == frames->count ? last : NULL);
        array_push(frames, frame);
        offset += frame.code->frame_size;
        // A finalizer can run above a frame that is being cleared, and __init__ above one that
        // never starts.
        if (frame_is_live)
            live = frames->count;
        else if (chunk->address + offset >= chunk->top_hint && frame_has_started(&frame) &&
                 !frame_can_have_callee(&frame))
            break;
    }
    frames->count = live;
    return complete;
}
