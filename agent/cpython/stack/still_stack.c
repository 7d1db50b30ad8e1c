#include "cpython/stack/still_stack.h"

static remote_address find_leaf(struct snapshot *snapshot, const struct layout *layout,
                                struct view thread)
{
    if (layout->thread_frame != ABSENT)
        return view_word(thread, layout->thread_frame);
    remote_address current = view_word(thread, layout->thread_current_frame);
    if (layout->cframe_current_frame == ABSENT)
        return current;
    current += layout->cframe_current_frame;
    return view_word(snapshot_fetch(snapshot, current, sizeof current, 0), 0);
}

bool still_stack_copy(struct still_stack *stack, struct snapshot *snapshot,
                      const struct layout *layout, const struct thread_state *state,
                      extents *likely, size_t max_frames)
{
    size_t region = snapshot_add(snapshot, state->address, thread_state_size(layout));
    snapshot_add_likely(snapshot, likely);
    snapshot_take(snapshot);
    stack->thread = snapshot_view(snapshot, region);
    if (!thread_state_matches(layout, state, stack->thread))
        return false;

    remote_address address = find_leaf(snapshot, layout, stack->thread);
    stack->frames.count = 0;
    while (address && stack->frames.count < max_frames) {
        struct view bytes = snapshot_fetch(snapshot, address, layout->frame_size, 0);
        if (!bytes.size)
            break;
        array_push(&stack->frames, (struct still_frame){address, bytes});
        address = view_word(bytes, layout->frame_previous);
    }
    stack->is_whole = !address;
    snapshot_remember(snapshot, likely);
    return true;
}
