#include "sampling/below.h"

#include "native/tracer.h"
#include "sampling/thread.h"

#include <errno.h>

#define REFUSALS_TO_BELIEVE 10
#define DEEP_MEMORY_NS (10 * SECOND)
#define SHOT_WAIT_NS (20 * MICROSECOND) // and the kernel adds 50
#define NO_RUNNING_FRAMES "has no native frames for running threads: "

void workbench_set_method(struct workbench *bench, Wire__Native method)
{
    bench->method = method;
    if (method && !bench->capture)
        bench->capture = NEW(struct capture);
}

void workbench_fini(struct workbench *bench)
{
    symbols_fini(&bench->symbols);
    free(bench->capture);
    array_fini(&bench->stack.frames);
    weave_fini(&bench->weave);
    *bench = (struct workbench){0};
}

void below_fini(struct below *below)
{
    array_fini(&below->frames);
    perf_probe_close(&below->probe);
}

void below_note_frames(struct thread *thread, const struct thread_context *context)
{
    const struct recorder *recorder = context->recorder;
    python_frames *frames = &thread->below.frames;
    frames->count = 0;
    for (size_t i = 0; i < recorder->steps.count; i++) {
        const struct step *step = &recorder->steps.items[i];
        struct stack row =
            dictionary_stack(&recorder->encoder.dictionary, thread->trail.items[i].stack);
        struct python_frame frame = {
            row.frame, .is_entry = step->is_entry,
            .object = context->python->layout.code_bytecode == ABSENT ? 0 : step->address};
        bool calls_out = i + 1 == recorder->steps.count || step[1].is_entry || !step[1].code;
        if (step->code && calls_out)
            code_find_line(step->code, step->instructions, step->unit, &frame.line_start,
                           &frame.line_end);
        array_push(frames, frame);
        if (step->is_entry)
            thread->below.entry = 1 + row.parent;
    }
}

static uint32_t add_frame(struct recorder *recorder, struct strand strand)
{
    struct dictionary *dictionary = &recorder->encoder.dictionary;
    struct function *function = strand.native;
    if (strand.python)
        return strand.python->id;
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

// From the workbench's capture. False if the stacks did not fit.
static bool join(struct thread *thread, struct thread_context *context, bool is_one_moment)
{
    struct workbench *bench = context->bench;
    struct recorder *recorder = context->recorder;
    unwinder_unwind(context->unwinder, bench->capture, context->now_ns, &bench->stack);
    bool fits = weave_stacks(&bench->weave, &thread->below.frames, &bench->stack, bench->capture,
                             is_one_moment && thread->is_stack_whole);
    uint32_t stack = EMPTY_STACK;
    array_each(strand, &bench->weave.strands)
        stack = dictionary_add_stack(&recorder->encoder.dictionary,
                                     (struct stack){stack, add_frame(recorder, *strand)});
    thread->sample.stack = stack == EMPTY_STACK ? thread->python_stack : stack;
    if (!bench->weave.evaluators.count && thread->below.frames.count && (!fits || is_one_moment))
        thread->below.deep_ns = context->now_ns;
    if (fits && thread->sample.stack == thread->python_stack)
        thread->below.bare_entry = thread->below.entry;
    recorder->tally.native_reads++;
    recorder->tally.native_misses += !fits;
    return fits;
}

// If its clocks have not moved since before the Python stack was read, neither has the thread.
static bool look_at_blocked(struct thread *thread, struct thread_context *context)
{
    struct capture *capture = context->bench->capture;
    memset(capture->registers, 0, sizeof capture->registers);
    capture->registers[REGISTER_SP] = thread->wait.sp;
    capture->registers[REGISTER_PC] = thread->wait.pc;
    capture->has_all_registers = false;
    capture_copy_stack(capture, context->memory);

    struct task_usage usage = thread->usage;
    if (!task_read_usage(&thread->task, &usage))
        return false;
    if (usage.turns == thread->usage.turns && usage.cpu_ns == thread->usage.cpu_ns) {
        join(thread, context, true);
        return true;
    }
    struct task_wait wait = task_read_wait(&thread->task);
    return wait.sp == thread->wait.sp && wait.pc == thread->wait.pc && join(thread, context, false);
}

// BLAS takes so much stack that a capture shows nothing of Python's. It must then lie between two
// reads that agree.
static bool is_deep(const struct thread *thread, const struct thread_context *context)
{
    return thread->sample.state == STATE_NATIVE && thread->below.deep_ns &&
           context->now_ns - thread->below.deep_ns < DEEP_MEMORY_NS;
}

static void join_between_reads(struct thread *thread, struct thread_context *context)
{
    uint32_t before = thread->python_stack;
    join(thread, context,
         thread_read_stack_again(thread, context) && thread->python_stack == before);
}

static void look_by_perf(struct thread *thread, struct thread_context *context)
{
    struct below *below = &thread->below;
    struct error error;
    if (!below->probe.ring && !perf_probe_open(&below->probe, thread->task.tid, &error)) {
        below->is_refused = true;
        if (errno != ESRCH)
            recorder_notice(context->recorder, NO_RUNNING_FRAMES "%s", error.text);
        return;
    }
    perf_probe_arm(&below->probe);
    below->is_awaited = true;
    if (!is_deep(thread, context))
        return;
    nanosleep(&(struct timespec){.tv_nsec = SHOT_WAIT_NS}, NULL);
    if (perf_probe_take(&below->probe, context->bench->capture)) {
        below->is_awaited = false;
        join_between_reads(thread, context);
    }
}

static void look_by_ptrace(struct thread *thread, struct thread_context *context)
{
    if (!tracer_capture(thread->task.tid, context->memory, context->bench->capture)) {
        // One that is exiting refuses too.
        if (errno == ESRCH || ++thread->below.refusals < REFUSALS_TO_BELIEVE)
            return;
        thread->below.is_refused = true;
        recorder_notice(context->recorder, NO_RUNNING_FRAMES
                        "ptrace: %m; a debugger may hold them, or the container forbid it");
    } else if (is_deep(thread, context)) {
        join_between_reads(thread, context);
    } else {
        join(thread, context, false);
    }
}

// A shot costs the thread three interrupts. At an instruction that calls nothing, only the callers
// can have native frames, and the last shot may have shown that the same ones have none.
static bool is_all_python(const struct thread *thread)
{
    return thread->is_at_safe_point && thread->sample.state == STATE_PYTHON &&
           thread->below.bare_entry && thread->below.bare_entry == thread->below.entry;
}

void below_look(struct thread *thread, struct thread_context *context, uint32_t previous_stack)
{
    struct below *below = &thread->below;
    // One that waits for the GIL wakes every few milliseconds, and goes nowhere.
    if (thread->sample.state == STATE_GIL_WAIT && thread->earlier.state == STATE_GIL_WAIT &&
        thread->python_stack == previous_stack && below->sp &&
        (!thread->wait.sp || thread->wait.sp == below->sp)) {
        thread->sample.stack = thread->earlier.stack;
        return;
    }
    // One that waits for a CPU has had no shot yet, and the next will be true of all this time.
    below->is_overdue = below->is_awaited && thread->python_stack == previous_stack;
    thread->sample.stack = thread->python_stack;
    below->is_awaited = below->is_owed = false;
    below->sp = 0;
    if (thread->wait.sp) {
        below->is_owed = !look_at_blocked(thread, context);
        below->sp = below->is_owed ? 0 : thread->wait.sp;
    } else if (thread->wait.kind == WAIT_NONE && !below->is_refused && !is_all_python(thread)) {
        (context->bench->method == WIRE__NATIVE__BY_PTRACE ? look_by_ptrace
                                                           : look_by_perf)(thread, context);
    }
}

void below_settle(struct thread *thread, struct thread_context *context)
{
    struct below *below = &thread->below;
    if (!below->is_awaited || !perf_probe_take(&below->probe, context->bench->capture))
        return;
    below->is_awaited = false;
    join(thread, context, false);
    encoder_amend(&context->recorder->encoder, thread->row, thread->sample.stack);
}
