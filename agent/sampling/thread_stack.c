#include "sampling/thread_stack.h"

#include "common/text.h"
#include "cpython/object.h"
#include "sampling/thread_task.h"

static const struct interpreter *interpreter_of(const struct visit *visit,
                                                const struct thread_context *context)
{
    return &context->threads.interpreters.items[visit->state.interpreter];
}

bool thread_is_last_holder(const struct thread *thread, const struct thread_context *context)
{
    for (size_t i = 0; i < thread->visit_count; i++) {
        const struct visit *visit = &thread->visits.items[i];
        if (interpreter_of(visit, context)->gil.last_holder == visit->state.address)
            return true;
    }
    return false;
}

struct standing thread_find_standing(const struct thread *thread,
                                     const struct thread_context *context)
{
    struct standing standing = {.has_switched = thread->visit_count &&
                                                context->python->layout.is_free_threaded};
    for (size_t i = 0; i < thread->visit_count; i++) {
        const struct visit *visit = &thread->visits.items[i];
        const struct interpreter *interpreter = interpreter_of(visit, context);
        const struct gil *gil = &interpreter->gil;
        standing.holds |= gil->is_locked && gil->last_holder == visit->state.address;
        standing.is_contested |= gil->is_locked && gil->last_holder != visit->state.address;
        standing.has_switched |= gil->switches != visit->gil_switches;
        standing.is_collecting |= interpreter->is_collecting;
    }
    return standing;
}

static void add_frames(struct thread_context *context, const raw_frames *frames)
{
    for (size_t i = frames->count; i-- > 0;) {
        const struct raw_frame *frame = &frames->items[i];
        struct pending_frame pending = {.marker = MARKER_TORN};
        if (frame->code && !frame->code->has_true_file)
            code_origin_find(&context->codes, frame, context->program,
                             &context->recorder->peer_search.discovery->programs, &context->files);
        if (frame->code)
            pending = (struct pending_frame){
                frame->code,
                frame_line(frame),
                NULL,
                frame->address,
                frame->instructions,
                frame->unit,
                context->unwinder && frame_is_entry(&context->python->layout, frame,
                                                    i + 1 < frames->count ? frame + 1 : NULL)};
        array_push(&context->recorder->pending, pending);
    }
}

// These have no Python frame, and CUDA waits by spinning, so the kernel does not show it either.
static bool fetches_from_a_gpu(struct thread_context *context, const struct raw_frame *leaf)
{
    static const char *const methods[] = {"item", "cpu", "tolist", "synchronize"};
    buffer_truncate(&context->text, 0);
    if (object_read_text(context->python, frame_called_method(context->python, leaf),
                         &context->text))
        for (size_t i = 0; i < COUNT_OF(methods); i++)
            if (text_equal(buffer_text(&context->text), methods[i]))
                return true;
    return false;
}

static bool read_frames(struct thread *thread, struct thread_context *context, struct visit *visit,
                        struct standing standing)
{
    if (standing.is_copied)
        return true;
    if (standing.is_still)
        return stack_read_still(context->reader, &context->codes, &visit->state, true);
    bool may_run = standing.holds || state_is_running(thread->sample.state) ||
                   context->python->layout.is_free_threaded;
    if (!stack_read(context->reader, &context->codes, &visit->state, &visit->cache, may_run))
        return false;
    core_reader_note(thread, context);
    return true;
}

// A thread that has entered another interpreter has a stack in each, one on top of the other.
bool thread_stack_read(struct thread *thread, struct thread_context *context,
                       struct standing *standing)
{
    struct recorder *recorder = context->recorder;
    struct stack_reader *reader = context->reader;
    recorder->pending.count = 0;
    thread->is_at_safe_point = thread->is_stack_in_doubt = false;
    thread->is_stack_whole = true;
    for (size_t i = 0; i < thread->visit_count; i++) {
        struct visit *visit = &thread->visits.items[i];
        if (!read_frames(thread, context, visit, *standing))
            return false;
        visit->gil_switches = interpreter_of(visit, context)->gil.switches;
        recorder->tally.stack_reads++;
        recorder->tally.torn_reads += reader->is_torn;
        standing->holds |= reader->is_attached;
        thread->is_stack_whole &= !reader->is_torn;
        thread->is_stack_in_doubt |= reader->is_in_doubt;
        add_frames(context, &reader->frames);

        const struct raw_frame *leaf = reader->frames.count ? reader->frames.items : NULL;
        if (leaf && leaf->code)
            thread->is_at_safe_point = frame_instruction(leaf) == INSTRUCTION_PLAIN;
        thread->is_fetching = context->uses_a_gpu && leaf && leaf->code && !standing->holds &&
                              fetches_from_a_gpu(context, leaf);
        if (i == 0)
            thread_task_update(thread, context);
    }
    bool has_frames = recorder->pending.count;
    if (!has_frames)
        array_push(&recorder->pending, (struct pending_frame){.marker = MARKER_NO_FRAME});
    if (standing->holds && standing->is_collecting)
        array_push(&recorder->pending, (struct pending_frame){.marker = MARKER_GC});
    thread->is_stack_whole &= recorder->pending.count <= MAX_FRAMES_KEPT;
    thread->sample.stack = thread->python_stack =
        recorder_add_stack(recorder, &thread->recorded, &context->files);
    thread->is_stack_known = !standing->is_copied; // it may have run since
    thread->native.frames.count = 0;
    if (context->unwinder && has_frames)
        native_sampler_note_frames(thread, context);
    return true;
}

bool thread_stack_read_again(struct thread *thread, struct thread_context *context)
{
    return thread_stack_read(thread, context, &(struct standing){0});
}

// It will not be read again until it has run, so its one sample must be whole. A long chain of
// coroutines that is new to us cannot be confirmed in one ordinary read.
bool thread_stack_read_blocked(struct thread *thread, struct thread_context *context)
{
    struct thread_usage usage = thread->usage;
    return thread_stack_read(thread, context, &(struct standing){.is_still = true}) &&
           kernel_thread_read_usage(&thread->kernel, &usage) &&
           (usage.turns == thread->usage.turns || thread_stack_read_again(thread, context));
}
