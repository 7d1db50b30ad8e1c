#include "sampling/thread_task.h"

struct asyncio_source thread_context_asyncio(struct thread_context *context)
{
    return (struct asyncio_source){&context->asyncio, context->python,      &context->threads,
                                   context->recorder, context->process_row, context->now_ns};
}

static bool is_pool_thread(const struct thread *thread)
{
    return thread->sample.state == STATE_NATIVE && thread->earlier.state == STATE_NATIVE;
}

void thread_task_join_shared(struct thread *thread, struct thread_context *context)
{
    const struct shared_task *shared = &context->shared_task;
    // A Ray worker's native threads mostly serve Ray.
    if (thread->execution || thread->has_shared_task || !shared->execution ||
        (!thread->visit_count && !is_pool_thread(thread)))
        return;
    bool is_owner = thread->kernel.tid == thread->kernel.pid && context->tasks.info->has_own_task;
    thread->sample.task = recorder_add_name(context->recorder, shared->name);
    thread->sample.task_source = shared->task_source & ~(is_owner ? TASK_SOURCE_HELPER : 0);
    thread->has_shared_task = true;
}

static uint32_t find_asyncio_task(struct thread_context *context)
{
    buffer_truncate(&context->text, 0);
    remote_address task = asyncio_task_name(&context->asyncio, context->python, context->reader,
                                            context->now_ns, &context->text);
    const char *name = buffer_text(&context->text);
    // A framework's own tasks are its plumbing.
    if (task && role_is_plain(context->tasks.info->role)) {
        struct asyncio_source source = thread_context_asyncio(context);
        name = asyncio_runs_sample(&context->asyncio_runs, &source, task, name);
    }
    return task ? recorder_add_name(context->recorder, name) : EMPTY_STRING;
}

// A loader's worker is a fork, with a copy of its rank's stack and optimizer.
static void follow_training(struct thread *thread, struct thread_context *context, enum phase phase)
{
    thread->phase = context->tasks.info->role_by_rules == WIRE__ROLE__LOADER ? PHASE_OTHER : phase;
    if (!thread->trainer && (thread->phase || (!phase && step_counter_is_hinted(&context->tasks))))
        thread->trainer =
            trainer_create(context->recorder, &context->process_row, thread->kernel.tid);
    if (thread->trainer)
        trainer_look(thread->trainer, &context->tasks, &context->reader->frames, thread->phase);
}

void thread_task_update(struct thread *thread, struct thread_context *context)
{
    struct recorder *recorder = context->recorder;
    struct found_task found = {.execution = thread->execution,
                               thread->kernel.tid == thread->kernel.pid};
    task_find(&context->tasks, context->reader, &found);
    thread->is_importing = found.is_importing;
    if (!context->reader->is_torn)
        follow_training(thread, context, found.phase);
    if (found.is_default && context->shared_task.execution) {
        found = (struct found_task){0};
        buffer_truncate(&context->tasks.name, 0);
    }
    recorder->tally.ray_submitting_ns += found.is_submitting ? recorder->encoder.period_ns : 0;
    if (found.execution != thread->execution && (found.task_source || !context->reader->is_torn)) {
        thread->has_left_task |= thread->execution || thread->has_shared_task;
        thread->execution = found.execution;
        thread->has_shared_task = false;
        thread->has_default_task = found.is_default;
        thread->sample.task_source = found.task_source;
        thread->sample.span = recorder_add_name(recorder, buffer_text(&context->tasks.span));
        thread->sample.task = recorder_add_name(recorder, buffer_text(&context->tasks.name));
        context->have_tasks_changed = true;
    }
    if (thread->execution || thread->has_shared_task)
        return;
    thread->sample.task = find_asyncio_task(context);
}
