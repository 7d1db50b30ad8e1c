#include "cpython/suspended.h"

#include "cpython/asyncio.h"
#include "cpython/object.h"

#define MAX_CHAIN 1024
#define SLOTS_SEARCHED 2

static bool has_frame(const struct python *python, remote_address object)
{
    return object_type_is_named(python, object, "coroutine") ||
           object_type_is_named(python, object, "generator");
}

static remote_address find_awaited(const struct python *python, const struct raw_frame *frame,
                                   struct view bytes)
{
    const struct layout *layout = &python->layout;
    remote_address top =
        layout->frame_stack_pointer != ABSENT
            ? view_word(bytes, layout->frame_stack_pointer)
            : frame->address + layout->frame_size + frame->stack_depth * sizeof top;
    for (size_t i = 1; i <= SLOTS_SEARCHED; i++) {
        remote_address object =
            frame_untag(layout, memory_word(python->memory, top - i * sizeof object));
        if (has_frame(python, object))
            return object;
    }
    return 0;
}
void suspended_read(struct code_cache *codes, remote_address coroutine, raw_frames *frames)
{
    const struct python *python = codes->python;
    frames->count = 0;
    while (python->layout.frame_owner != ABSENT && coroutine && frames->count < MAX_CHAIN) {
        uint8_t bytes[MAX_FRAME_SIZE];
        struct view view = {bytes, MIN((size_t)python->layout.frame_size, sizeof bytes)};
        remote_address address = coroutine + python->layout.generator_frame;
        struct raw_frame frame;
        if (!memory_read(python->memory, address, view.size, bytes) ||
            !frame_decode(codes, address, view, &frame) || frame.owner != OWNER_GENERATOR ||
            frame.previous || raw_frames_include(frames, address))
            return;
        array_push(frames, frame);
        coroutine = frame.unit > (int32_t)frame.code->first_traceable
                        ? find_awaited(python, &frame, view)
                        : 0;
    }
}

void suspended_visit(struct code_cache *codes, remote_address thread_state,
                     void (*take)(void *context, const char *name, const raw_frames *frames),
                     void *context)
{
    const struct python *python = codes->python;
    if (python->layout.thread_asyncio_tasks == ABSENT)
        return;
    remote_address head =
        thread_state + python->layout.thread_size + python->layout.thread_asyncio_tasks;
    remote_address previous = head, link = memory_word(python->memory, head);
    raw_frames frames = {0};
    struct buffer name = {0};
    for (size_t i = 0; link != head && i < MAX_SUSPENDED_TASKS; i++) {
        struct asyncio_task_tail task;
        // The list has changed under us if it does not lead back.
        if (!memory_read(python->memory, link - offsetof(struct asyncio_task_tail, next),
                         sizeof task, &task) ||
            task.previous != previous)
            break;
        buffer_truncate(&name, 0);
        suspended_read(codes, has_frame(python, task.coroutine) ? task.coroutine : 0, &frames);
        if (frames.count && asyncio_read_name(python, task.name, &name))
            take(context, buffer_text(&name), &frames);
        previous = link;
        link = task.next;
    }
    array_fini(&frames);
    buffer_fini(&name);
}
