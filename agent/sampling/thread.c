#include "sampling/thread.h"

#include "common/text.h"
#include "cpython/gil_wait.h"
#include "sampling/thread_cpu.h"
#include "sampling/thread_stack.h"
#include "sampling/thread_task.h"

#define MAX_NAMING_INTERVAL_NS (2 * SECOND)

struct thread *thread_create(pid_t pid, pid_t tid, int64_t now_ns)
{
    struct thread *thread = NEW(struct thread);
    kernel_thread_init(&thread->kernel, pid, tid);
    thread->name = text_duplicate(tid == pid ? "MainThread" : "");
    thread->row = NO_ROW;
    thread->first_seen_ns = now_ns;
    if (kernel_thread_read_faults(&thread->kernel, &thread->faults))
        thread->charged_faults = thread->faults;
    return thread;
}

static void leave_row(struct thread *thread, struct thread_context *context)
{
    if (thread->row != NO_ROW)
        encoder_set(&context->recorder->encoder, thread->row, (struct sample){0});
    thread->row = NO_ROW;
}

void thread_destroy(struct thread *thread, struct thread_context *context)
{
    leave_row(thread, context);
    trainer_destroy(thread->trainer, &context->tasks);
    context->have_tasks_changed = true;
    array_each(visit, &thread->visits)
        stack_cache_fini(&visit->cache);
    array_fini(&thread->visits);
    array_fini(&thread->recorded);
    native_sampler_fini(&thread->native);
    core_reader_fini(&thread->core_reader);
    kernel_thread_fini(&thread->kernel);
    free(thread->name);
    free(thread);
}

static void record(struct thread *thread, struct thread_context *context)
{
    struct encoder *encoder = &context->recorder->encoder;
    if (thread->row == NO_ROW) {
        uint32_t name = recorder_add_name(context->recorder, thread->name);
        thread->row = dictionary_add_thread(
            &encoder->dictionary,
            (struct thread_row){context->process_row, thread->kernel.tid, name});
    }
    encoder_set(encoder, thread->row, thread->sample);
}

void thread_restate(struct thread *thread, struct thread_context *context,
                    const struct dictionary *from)
{
    struct dictionary *to = &context->recorder->encoder.dictionary;
    thread->native.is_awaited = false;
    if (from == to) {
        leave_row(thread, context);
    } else {
        thread->sample.stack = dictionary_copy_stack(to, from, thread->sample.stack);
        thread->python_stack = dictionary_copy_stack(to, from, thread->python_stack);
        thread->earlier = (struct sample){0};
        thread->native.bare_entry = 0;
        thread->is_stack_known &= !context->unwinder; // for the ids of its frames
        uint32_t *strings[] = {&thread->sample.task, &thread->sample.wait, &thread->sample.span};
        for (size_t i = 0; i < COUNT_OF(strings); i++)
            *strings[i] = dictionary_add_string(to, dictionary_string(from, *strings[i]));
        thread->recorded.count = 0;
        thread->row = NO_ROW;
    }
    if (thread->sample.state != STATE_ABSENT)
        record(thread, context);
}

void thread_leave_python(struct thread *thread, struct thread_context *context)
{
    context->have_tasks_changed |= thread->execution != 0;
    thread->has_left_task |= thread->execution != 0;
    thread->sample.task = thread->sample.task_source = thread->sample.span = thread->execution = 0;
    thread->has_shared_task = thread->is_stack_known = false;
}

void thread_leave_shared_task(struct thread *thread, struct thread_context *context)
{
    if (!thread->has_shared_task)
        return;
    thread->sample.task = thread->sample.task_source = thread->has_shared_task = 0;
    thread->has_left_task = true;
    record(thread, context);
}

static bool read_name(const struct thread *thread, struct thread_context *context)
{
    buffer_truncate(&context->text, 0);
    return thread_names_read(&context->names, context->python, thread->visits.items->state.pthread,
                             &context->text);
}

static void update_name(struct thread *thread, struct thread_context *context)
{
    // A thread gets its name a moment after it starts, and seldom another.
    thread->named_ns = context->now_ns;
    thread->next_naming_ns =
        context->now_ns + MIN(context->now_ns - thread->first_seen_ns, MAX_NAMING_INTERVAL_NS);
    char kernels[16];
    if (!thread->visit_count) {
        if (thread->kernel.tid != thread->kernel.pid &&
            kernel_thread_read_name(&thread->kernel, kernels) &&
            text_replace(&thread->name, kernels))
            leave_row(thread, context);
        return;
    }
    bool is_named = context->names_read_ns && read_name(thread, context);
    if (!is_named && context->names_read_ns != context->now_ns) {
        thread_names_refresh(&context->names, context->python);
        context->names_read_ns = context->now_ns;
        is_named = read_name(thread, context);
    }
    if (is_named && text_replace(&thread->name, buffer_text(&context->text)))
        leave_row(thread, context);
}

// `has_stalled` if it was waiting at the last look, and has got no further.
static enum state find_state(struct thread *thread, const struct thread_context *context,
                             struct standing standing, bool has_stalled)
{
    struct thread_wait wait = thread->wait;
    switch (wait.kind) {
    case WAIT_LOCK:
        return gil_is_awaited(&context->threads, context->python, wait) ? STATE_GIL_WAIT
                                                                        : STATE_LOCK;
    case WAIT_SLEEP:
        return STATE_SLEEP;
    case WAIT_IO:
        return STATE_IO;
    case WAIT_OTHER:
        return STATE_BLOCKED;
    case WAIT_NONE:
        break;
    }
    if (standing.holds)
        return STATE_PYTHON;
    // A waiter wakes every few milliseconds, and on a busy machine then waits for a CPU as well.
    if (has_stalled && standing.is_contested &&
        (thread->sample.state != STATE_GIL_WAIT || !standing.has_switched))
        return STATE_GIL_WAIT;
    if (thread->is_at_safe_point)
        return standing.is_contested || context->threads.gil_stirred ? STATE_GIL_WAIT
                                                                     : STATE_PYTHON;
    return STATE_NATIVE;
}

static void name_wait(struct thread *thread, struct thread_context *context)
{
    if (thread->is_fetching &&
        (thread->sample.state == STATE_NATIVE || thread->sample.state >= STATE_BLOCKED)) {
        thread->sample.state = STATE_BLOCKED;
        thread->sample.wait = recorder_add_name(context->recorder, WAIT_FOR_GPU);
        thread->is_peer_unknown = false;
        return;
    }
    bool is_blocked = thread->sample.state >= STATE_BLOCKED && thread->wait.object;
    thread->is_peer_unknown =
        is_blocked &&
        !wait_names_find(&context->waits, &context->recorder->peer_search, context->memory,
                         thread->kernel.pid, thread->wait, &context->text);
    thread->sample.wait = is_blocked
                              ? recorder_add_name(context->recorder, buffer_text(&context->text))
                              : EMPTY_STRING;
}

void thread_find_peer(struct thread *thread, struct thread_context *context)
{
    if (!thread->is_peer_unknown)
        return;
    name_wait(thread, context);
    record(thread, context);
}

// The CPU time since the last look is of the task that has ended, unless another has begun.
static void record_with_usage(struct thread *thread, struct thread_context *context,
                              struct thread_usage growth, bool has_left_task)
{
    struct encoder *encoder = &context->recorder->encoder;
    context->threads_cpu_ns += growth.cpu_ns;
    if (has_left_task && thread->row != NO_ROW) {
        if (!thread->execution) {
            encoder_add_usage(encoder, thread->row, growth.cpu_ns, growth.starved_ns);
            growth = (struct thread_usage){0};
        }
        // A moment with no task parts two of one name.
        encoder_set(encoder, thread->row,
                    (struct sample){thread->sample.stack, .state = thread->sample.state});
    }
    record(thread, context);
    encoder_add_usage(encoder, thread->row, growth.cpu_ns, growth.starved_ns);
}

bool thread_sample(struct thread *thread, struct thread_context *context)
{
    struct cpu_check found = {0};
    if (thread->looked_ns != context->now_ns)
        thread->earlier = thread->sample;
    thread->looked_ns = context->now_ns;
    uint32_t previous_stack = thread->python_stack;
    uint64_t previous_execution = thread->execution;
    bool was_running = state_is_running(thread->sample.state);

    // Stacks change only under the GIL. One that is surely changing is read at once: a delay that
    // depended on what the thread is doing would move its time elsewhere.
    bool is_last_holder = thread_is_last_holder(thread, context);
    struct standing standing = thread_find_standing(thread, context);
    struct core_sample copy;
    if ((standing.is_copied = core_reader_take(thread, context, &copy)))
        standing.holds = copy.holds_gil;
    bool is_urgent = standing.is_copied || (was_running && is_last_holder);
    if ((is_urgent && !thread_stack_read(thread, context, &standing)) ||
        !thread_cpu_check(thread, context, standing.holds, standing.has_switched, &found))
        return false;
    bool must_read = is_urgent || !thread->is_stack_known ||
                     (thread->may_have_moved && (standing.has_switched || is_last_holder));
    if (must_read && !is_urgent && !thread_stack_read(thread, context, &standing))
        return false;

    if (thread->python_stack != previous_stack)
        thread->moved_ns = context->now_ns;
    bool has_stalled =
        !was_running && thread->python_stack == previous_stack && found.growth.cpu_ns < MILLISECOND;
    bool is_fresh = found.has_run || must_read || thread->native.is_owed;
    if (standing.is_copied || (is_fresh && !found.is_still_running)) {
        thread->wait = standing.is_copied ? copy.wait : kernel_thread_read_wait(&thread->kernel);
        thread->sample.state = find_state(thread, context, standing, has_stalled);
        name_wait(thread, context);
    }
    if (must_read && thread->is_stack_in_doubt && thread->sample.state >= STATE_BLOCKED &&
        !thread_stack_read_blocked(thread, context))
        return false;
    if (is_fresh && context->unwinder)
        native_sampler_look(thread, context, previous_stack, thread_stack_read_again);
    if (must_read)
        thread->may_have_moved = is_urgent || state_is_running(thread->sample.state);

    if (context->now_ns >= thread->next_naming_ns && thread->ran_ns > thread->named_ns)
        update_name(thread, context);
    if (found.has_run)
        thread_task_join_shared(thread, context);
    if (found.is_usage_put_off && thread->execution != previous_execution &&
        thread_cpu_read(thread, context, &found.growth))
        found.is_usage_put_off = false;
    context->is_cpu_pending |= found.is_usage_put_off;
    record_with_usage(thread, context, found.growth,
                      previous_execution && thread->execution != previous_execution);
    if (is_fresh && thread->native.is_awaited && !thread->native.is_overdue)
        encoder_draft(&context->recorder->encoder, thread->row);
    return true;
}
