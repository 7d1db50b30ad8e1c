#include "sampling/native_sampler.h"

#include "common/text.h"
#include "native/tracer.h"
#include "os/kernel.h"
#include "sampling/thread.h"

#include <errno.h>
#include <inttypes.h>

#define REFUSALS_TO_BELIEVE 10
#define DEEP_MEMORY_NS (10 * SECOND)
#define PERF_SAMPLE_WAIT_NS (20 * MICROSECOND)     // and the kernel adds 50
#define FIRST_TELLING_NS (HELPER_HANG_NS + SECOND) // when the cause is known
#define NO_RUNNING_FRAMES "has no native frames for running threads: "

void native_scratch_set_method(struct native_scratch *scratch, Wire__Native method,
                               struct recorder *recorder)
{
    struct error error;
    native_scratch_tell_losses(scratch, recorder);
    native_scratch_fini(scratch);
    scratch->method = method;
    scratch->can_stop_threads = kernel_has(KERNEL_THREAD_STOPS);
    if (method && !(scratch->helper = helper_create(&error)))
        attachments_notice(&recorder->attachments, "has no native frames: %s", error.text);
}

void native_scratch_fini(struct native_scratch *scratch)
{
    symbols_fini(&scratch->symbols);
    helper_destroy(scratch->helper);
    array_fini(&scratch->stack.frames);
    stack_merge_fini(&scratch->merge);
    *scratch = (struct native_scratch){0};
}

void native_scratch_tell_losses(struct native_scratch *scratch, struct recorder *recorder)
{
    if (scratch->lost_stacks > scratch->told_lost_stacks)
        attachments_notice(&recorder->attachments,
                           "has lost the native frames of %" PRIu64
                           " stack%s so far: the process that unwinds them %s",
                           scratch->lost_stacks, text_plural(scratch->lost_stacks),
                           scratch->helper->trouble.text);
    scratch->told_lost_stacks = scratch->lost_stacks;
}

// Trouble that lasts is told ever less often, since each notice is kept.
pid_t native_scratch_tend(struct native_scratch *scratch, struct recorder *recorder, int64_t now_ns)
{
    if (!scratch->helper)
        return 0;
    helper_tend(scratch->helper, now_ns);
    if (scratch->lost_stacks == scratch->told_lost_stacks) {
        scratch->next_telling_ns = now_ns + MAX(scratch->telling_interval_ns, FIRST_TELLING_NS);
    } else if (now_ns >= scratch->next_telling_ns) {
        native_scratch_tell_losses(scratch, recorder);
        scratch->telling_interval_ns = 2 * MAX(scratch->telling_interval_ns, FIRST_TELLING_NS);
        scratch->next_telling_ns = now_ns + scratch->telling_interval_ns;
    }
    return scratch->helper->process.pid;
}

void native_sampler_fini(struct native_sampler *native)
{
    array_fini(&native->frames);
    perf_timer_close(&native->timer);
}

void native_sampler_note_frames(struct thread *thread, const struct thread_context *context)
{
    const struct recorder *recorder = context->recorder;
    python_frames *frames = &thread->native.frames;
    frames->count = 0;
    for (size_t i = 0; i < recorder->pending.count; i++) {
        const struct pending_frame *pending = &recorder->pending.items[i];
        struct stack row =
            dictionary_stack(&recorder->encoder.dictionary, thread->recorded.items[i].stack);
        struct python_frame frame = {
            row.frame, .is_entry = pending->is_entry,
            .object = context->python->layout.code_bytecode == ABSENT ? 0 : pending->address};
        bool calls_out =
            i + 1 == recorder->pending.count || pending[1].is_entry || !pending[1].code;
        if (pending->code && calls_out)
            code_find_line(pending->code, pending->instructions, pending->unit, &frame.line_start,
                           &frame.line_end);
        array_push(frames, frame);
        if (pending->is_entry)
            thread->native.entry = 1 + row.parent;
    }
}

static uint32_t add_frame(struct recorder *recorder, struct merged_frame merged)
{
    struct dictionary *dictionary = &recorder->encoder.dictionary;
    struct function *function = merged.native;
    if (merged.python)
        return merged.python->id;
    if (!function)
        return dictionary_add_frame(dictionary, (struct frame){.function = dictionary_add_string(
                                                                   dictionary, MARKER_NATIVE_CUT)});
    if (function->generation != recorder->generation) {
        struct frame frame = {dictionary_add_string(dictionary, function->name),
                              .line = NATIVE_LINE};
        frame.file = dictionary_add_string(dictionary, function->library);
        function->generation = recorder->generation;
        function->frame = dictionary_add_frame(dictionary, frame);
    }
    return function->frame;
}

enum join_outcome {
    JOINED,
    JOIN_MISSED, // the stacks did not fit
    JOIN_LOST,
};

// From the helper's capture.
static enum join_outcome join(struct thread *thread, struct thread_context *context,
                              bool is_one_moment)
{
    struct native_scratch *scratch = context->scratch;
    struct recorder *recorder = context->recorder;
    if (!unwinder_unwind(context->unwinder, context->now_ns, &scratch->stack)) {
        scratch->lost_stacks++;
        return JOIN_LOST;
    }
    bool fits = stack_merge_run(&scratch->merge, &thread->native.frames, &scratch->stack,
                                scratch->helper->capture, is_one_moment && thread->is_stack_whole);
    uint32_t stack = EMPTY_STACK;
    array_each(merged, &scratch->merge.frames)
        stack = dictionary_add_stack(&recorder->encoder.dictionary,
                                     (struct stack){stack, add_frame(recorder, *merged)});
    thread->sample.stack = stack == EMPTY_STACK ? thread->python_stack : stack;
    if (!scratch->merge.evaluators.count && thread->native.frames.count && (!fits || is_one_moment))
        thread->native.deep_ns = context->now_ns;
    if (fits && thread->sample.stack == thread->python_stack)
        thread->native.bare_entry = thread->native.entry;
    recorder->tally.native_reads++;
    recorder->tally.native_misses += !fits;
    return fits ? JOINED : JOIN_MISSED;
}

// If its clocks have not moved since before the Python stack was read, neither has the thread.
static bool look_at_blocked(struct thread *thread, struct thread_context *context)
{
    struct capture *capture = context->scratch->helper->capture;
    memset(capture->registers, 0, sizeof capture->registers);
    capture->registers[REGISTER_SP] = thread->wait.sp;
    capture->registers[REGISTER_PC] = thread->wait.pc;
    capture->has_all_registers = false;
    capture_copy_stack(capture, context->memory);

    struct thread_usage usage = thread->usage;
    if (!kernel_thread_read_usage(&thread->kernel, &usage))
        return false;
    if (usage.turns == thread->usage.turns && usage.cpu_ns == thread->usage.cpu_ns)
        return join(thread, context, true) != JOIN_LOST;
    struct thread_wait wait = kernel_thread_read_wait(&thread->kernel);
    return wait.sp == thread->wait.sp && wait.pc == thread->wait.pc &&
           join(thread, context, false) == JOINED;
}

// BLAS takes so much stack that a capture shows nothing of Python's. It must then lie between two
// reads that agree.
static bool is_deep(const struct thread *thread, const struct thread_context *context)
{
    return thread->sample.state == STATE_NATIVE && thread->native.deep_ns &&
           context->now_ns - thread->native.deep_ns < DEEP_MEMORY_NS;
}

static void join_between_reads(struct thread *thread, struct thread_context *context,
                               stack_rereader *read_again)
{
    uint32_t before = thread->python_stack;
    join(thread, context, read_again(thread, context) && thread->python_stack == before);
}

static void look_by_perf(struct thread *thread, struct thread_context *context,
                         stack_rereader *read_again)
{
    struct native_sampler *native = &thread->native;
    struct error error;
    if (!native->timer.ring && !perf_timer_open(&native->timer, thread->kernel.tid, &error)) {
        native->is_refused = true;
        if (errno != ESRCH)
            attachments_notice(&context->recorder->attachments, NO_RUNNING_FRAMES "%s", error.text);
        return;
    }
    perf_timer_arm(&native->timer);
    native->is_awaited = true;
    if (!is_deep(thread, context))
        return;
    nanosleep(&(struct timespec){.tv_nsec = PERF_SAMPLE_WAIT_NS}, NULL);
    if (perf_timer_take(&native->timer, context->scratch->helper->capture)) {
        native->is_awaited = false;
        join_between_reads(thread, context, read_again);
    }
}

static void look_by_ptrace(struct thread *thread, struct thread_context *context,
                           stack_rereader *read_again)
{
    // Such a kernel would stop the thread, and then not let us wait for that and release it.
    if (!context->scratch->can_stop_threads) {
        thread->native.is_refused = true;
        attachments_notice(&context->recorder->attachments, NO_RUNNING_FRAMES
                           "--native=ptrace needs Linux 4.7; choose --native=perf");
    } else if (!tracer_capture(thread->kernel.tid, context->memory,
                               context->scratch->helper->capture)) {
        // One that is exiting refuses too.
        if (errno == ESRCH || ++thread->native.refusals < REFUSALS_TO_BELIEVE)
            return;
        thread->native.is_refused = true;
        attachments_notice(&context->recorder->attachments, NO_RUNNING_FRAMES
                           "ptrace: %m; a debugger may hold them, or the container forbid it");
    } else if (is_deep(thread, context)) {
        join_between_reads(thread, context, read_again);
    } else {
        join(thread, context, false);
    }
}

// A perf sample costs the thread three interrupts. At an instruction that calls nothing, only the
// callers can have native frames, and the last sample may have shown that the same ones have none.
static bool is_all_python(const struct thread *thread)
{
    return thread->is_at_safe_point && thread->sample.state == STATE_PYTHON &&
           thread->native.bare_entry && thread->native.bare_entry == thread->native.entry;
}

void native_sampler_look(struct thread *thread, struct thread_context *context,
                         uint32_t previous_stack, stack_rereader *read_again)
{
    struct native_sampler *native = &thread->native;
    // One that waits for the GIL wakes every few milliseconds, and goes nowhere.
    if (thread->sample.state == STATE_GIL_WAIT && thread->earlier.state == STATE_GIL_WAIT &&
        thread->python_stack == previous_stack && native->sp &&
        (!thread->wait.sp || thread->wait.sp == native->sp)) {
        thread->sample.stack = thread->earlier.stack;
        return;
    }
    // One that waits for a CPU has had no perf sample yet, and the next will be true of all this
    // time.
    native->is_overdue = native->is_awaited && thread->python_stack == previous_stack;
    thread->sample.stack = thread->python_stack;
    native->is_awaited = native->is_owed = false;
    native->sp = 0;
    if (thread->wait.sp) {
        native->is_owed = !look_at_blocked(thread, context);
        native->sp = native->is_owed ? 0 : thread->wait.sp;
    } else if (thread->wait.kind == WAIT_NONE && !native->is_refused && !is_all_python(thread)) {
        (context->scratch->method == WIRE__NATIVE__BY_PTRACE ? look_by_ptrace : look_by_perf)(
            thread, context, read_again);
    }
}

void native_sampler_settle(struct thread *thread, struct thread_context *context)
{
    struct native_sampler *native = &thread->native;
    if (!native->is_awaited || !perf_timer_take(&native->timer, context->scratch->helper->capture))
        return;
    native->is_awaited = false;
    join(thread, context, false);
    encoder_amend(&context->recorder->encoder, thread->row, thread->sample.stack);
}
