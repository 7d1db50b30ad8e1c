#include "sampling/target.h"

#include "sampling/thread.h"

#include <unistd.h>

#define WARM_NS (100 * MILLISECOND) // a thread that ran is watched this long
#define SURPLUS_INTERVAL_NS (30 * MILLISECOND)
#define SURPLUS_NS (5 * MILLISECOND) // above the lag of a CPU clock
#define COLD_THREADS_PER_TICK 128
#define REST_FACTOR 3

struct target {
    const struct program *program;
    struct thread_context context;
    struct tids tids;
    ARRAY(struct thread *) threads;
    struct map by_tid;

    bool is_active;    // some thread is warm
    size_t cursor;     // where the next turn through the threads starts
    size_t sweep_left; // cold threads still to be looked at
    int64_t unexplained_cpu_ns, next_surplus_ns;
    int64_t overrun_ns, rest_until_ns;
};

static uint32_t add_process_row(const struct target *target)
{
    const struct program *program = target->program;
    struct dictionary *dictionary = &target->context.recorder->encoder.dictionary;
    struct process_row row = {
        .pid_namespace = procfs_pid_namespace(getpid()),
        .start_ticks = program->start_ticks,
        .pid = program->pid,
        .role = program->purpose.role,
    };
    row.title = dictionary_add_string(dictionary, program->purpose.title);
    row.python = dictionary_add_string(dictionary, program->python.version.text);
    return dictionary_add_process(dictionary, row);
}

struct target *target_create(const struct program *program, struct recorder *recorder,
                             struct stack_reader *reader)
{
    struct target *target = NEW(struct target);
    target->program = program;
    target->context =
        (struct thread_context){.python = &program->python, .recorder = recorder, .reader = reader};
    target->context.threads.are_outdated = true;
    target->context.process_row = add_process_row(target);
    code_cache_init(&target->context.codes, &program->python);
    tids_init(&target->tids, program->pid);
    return target;
}

void target_destroy(struct target *target)
{
    if (!target)
        return;
    struct thread_context *context = &target->context;
    array_each(thread, &target->threads)
        thread_destroy(*thread, context);
    array_fini(&target->threads);
    map_fini(&target->by_tid);
    tids_fini(&target->tids);
    threads_fini(&context->threads);
    code_cache_fini(&context->codes);
    asyncio_fini(&context->asyncio);
    thread_names_fini(&context->names);
    buffer_fini(&context->text);
    free(target);
}

void target_restate(struct target *target, const struct dictionary *from)
{
    uint32_t row = add_process_row(target);
    if (row == target->context.process_row && from == &target->context.recorder->encoder.dictionary)
        return;
    target->context.process_row = row;
    array_each(thread, &target->threads)
        thread_restate(*thread, &target->context, from);
}

static void add_visit(struct target *target, const struct thread_state *state)
{
    struct thread *thread = map_get_pointer(&target->by_tid, state->tid);
    if (!thread) {
        thread = thread_create(target->program->pid, state->tid, target->context.now_ns);
        array_push(&target->threads, thread);
        map_put_pointer(&target->by_tid, state->tid, thread);
    }
    array_extend_to(&thread->visits, thread->visit_count);
    struct visit *visit = &thread->visits.items[thread->visit_count++];
    thread->is_stack_known &= visit->state.address == state->address;
    visit->state = *state;
}

static bool list_threads(struct target *target)
{
    struct thread_context *context = &target->context;
    if (!threads_list(&context->threads, context->python, &target->tids))
        return false;
    context->names_read_ns = 0;
    array_each(thread, &target->threads)
        (*thread)->visit_count = 0;
    for (size_t i = context->threads.states.count; i-- > 0;)
        if (context->threads.states.items[i].tid)
            add_visit(target, &context->threads.states.items[i]);

    for (size_t i = target->threads.count; i-- > 0;) {
        struct thread *thread = target->threads.items[i];
        // A list that changed while we walked it proves nothing absent.
        if (thread->visit_count || context->threads.is_partial)
            continue;
        map_remove(&target->by_tid, thread->task.tid);
        thread_destroy(thread, context);
        array_remove(&target->threads, i);
    }
    return threads_glance(&context->threads, context->python, true);
}

// A thread can wake and run native code without touching the GIL. The process's clock tells.
static bool has_cpu_surplus(struct target *target)
{
    if (target->context.now_ns < target->next_surplus_ns)
        return false;
    target->next_surplus_ns = target->context.now_ns + SURPLUS_INTERVAL_NS;
    int64_t unexplained_ns =
        procfs_cpu_ns(target->program->pid) - (int64_t)target->context.threads_cpu_ns;
    bool has_surplus = unexplained_ns - target->unexplained_cpu_ns > SURPLUS_NS;
    if (has_surplus || unexplained_ns < target->unexplained_cpu_ns)
        target->unexplained_cpu_ns = unexplained_ns;
    return has_surplus;
}

static void look_at(struct target *target, struct thread *thread)
{
    if (!thread_sample(thread, &target->context))
        target->context.threads.are_outdated = true;
    target->is_active |= target->context.now_ns - thread->ran_ns < WARM_NS;
}

// False if time ran out. The next tick then goes on from here.
static bool look_at_threads(struct target *target, int64_t deadline_ns)
{
    struct thread_context *context = &target->context;
    size_t count = target->threads.count,
           cold_left = MIN(target->sweep_left, COLD_THREADS_PER_TICK);
    target->is_active = false;
    // The holders first, while what we know of the GIL is fresh.
    array_each(thread, &target->threads)
        if (thread_is_last_holder(*thread, context))
            look_at(target, *thread);

    for (size_t i = 0, first = target->cursor; i < count; i++) {
        struct thread *thread = target->threads.items[(first + i) % count];
        bool is_warm = !thread->is_stack_known || context->now_ns - thread->ran_ns < WARM_NS;
        bool is_swept = i < cold_left;
        if (is_swept) {
            target->sweep_left--;
            target->cursor = first + i + 1;
        }
        if (!(is_warm || is_swept) || !thread->visit_count ||
            thread_is_last_holder(thread, context))
            continue;
        look_at(target, thread);
        if (clock_monotonic_ns() > deadline_ns) {
            target->cursor = first + i + 1;
            target->is_active = true;
            return i + 1 == count;
        }
    }
    return true;
}

enum target_outcome target_sample(struct target *target, int64_t now_ns, int64_t allowance_ns)
{
    struct thread_context *context = &target->context;
    bool is_free_threaded = context->python->layout.is_free_threaded;
    if (now_ns < target->rest_until_ns)
        return TARGET_LATE;
    context->now_ns = now_ns;
    code_cache_advance(&context->codes, now_ns);

    // An interpreter that has ended makes the glance fail too.
    bool glanced =
        threads_glance(&context->threads, context->python, target->is_active || is_free_threaded);
    if (glanced && context->threads.gil_stirred && !target->is_active && !is_free_threaded) {
        glanced = threads_glance(&context->threads, context->python, true);
        context->threads.gil_stirred = true;
    }
    if (context->threads.gil_stirred || is_free_threaded || has_cpu_surplus(target))
        target->sweep_left = target->threads.count;

    bool is_whole = true;
    for (int pass = 0; pass < 2 && is_whole && (!pass || context->threads.are_outdated); pass++) {
        if ((!glanced || context->threads.are_outdated) && !(glanced = list_threads(target)))
            return TARGET_UNREADABLE;
        is_whole = look_at_threads(target, now_ns + allowance_ns);
    }

    // One slow tick may be the agent's own wait for a CPU.
    int64_t end_ns = clock_monotonic_ns(), overrun_ns = end_ns - now_ns - 2 * allowance_ns;
    target->rest_until_ns = end_ns + MIN(overrun_ns, target->overrun_ns) * REST_FACTOR;
    target->overrun_ns = overrun_ns;
    return is_whole ? TARGET_SAMPLED : TARGET_LATE;
}
