#include "sampling/core_reader.h"

#include "os/core_timer.h"
#include "sampling/thread.h"

#define TICKS_PER_RACE 50 // a thread that races less often is left to ordinary reads
#define SPARE_RACES 3
#define TICKS_COPIED 2000 // before ordinary reads are tried again
#define MAX_COPIERS 64
#define MAX_COPIERS_OF_A_GIL 2 // its threads take turns, so each timer may hold up any of them
#define SHORTEST_PERIOD_NS MILLISECOND // at a higher rate, the thread would wait too much
#define MAX_FRAMES 256                 // which bounds the thread's wait
#define POOL_SIZE (512 * KIB)
#define LEAD_NS (80 * MICROSECOND) // for the timer to wake and copy
#define DELAY_STEP_NS (2 * MICROSECOND)
#define MAX_LATENESS_NS (5 * MILLISECOND) // of ticks, for which the last copy makes up
#define IDLE_NS (100 * MILLISECOND)
#define FAILURE_COST 4 // in copies of the running thread
#define MAX_DEBT (16 * FAILURE_COST)
#define FIRST_REST_NS (250 * MILLISECOND)
#define MAX_REST_NS MINUTE

struct core_copier {
    struct core_timer *timer;

    // The tick's own.
    struct thread_context *context;
    int64_t delay_ns; // from a tick's time until it comes to this thread, at about the least
    int64_t last_ordered_ns;
    int64_t looked_ns;
    int debt;

    // The timer's own.
    struct process_memory memory;
    struct python python;
    struct object_cache objects;
    struct kernel_thread kernel;
    struct snapshot snapshot;
    extents likely;
    dict_items tasks;

    // Under its lock.
    struct thread_state state;
    remote_address gil, current_tasks;
    int64_t copied_ns; // 0 once it is of no use
    bool is_new;       // no tick has seen it
    enum core_outcome outcome;
    struct still_stack stack;
    struct core_sample sample;
    remote_address asyncio_task;
};

static bool copy_python(struct core_copier *copier)
{
    const struct layout *layout = &copier->python.layout;
    struct snapshot *snapshot = &copier->snapshot;
    snapshot_begin(snapshot, copier->python.memory);
    size_t region = snapshot_add(snapshot, copier->gil, layout->gil_size);
    if (!still_stack_copy(&copier->stack, snapshot, layout, &copier->state, &copier->likely,
                          MAX_FRAMES))
        return false;
    struct gil gil = gil_decode(layout, copier->gil, snapshot_view(snapshot, region));
    copier->sample.holds_gil = gil.is_locked && gil.last_holder == copier->state.address;
    // By the tick, its loop may have gone on to another task.
    bool has_task = copier->current_tasks && copier->sample.holds_gil &&
                    dict_read(&copier->python, copier->current_tasks, &copier->tasks) &&
                    copier->tasks.count;
    copier->asyncio_task = has_task ? copier->tasks.items->value : 0;
    return copier->stack.is_whole;
}

// If the thread belongs to the core that we have had all along, it has not run.
static void copy_on_its_core(void *context)
{
    struct core_copier *copier = context;
    int core;
    bool is_runnable, is_whole = copy_python(copier);
    copier->copied_ns = clock_monotonic_ns();
    copier->is_new = true;
    copier->outcome = CORE_DENIED;
    if (!kernel_thread_read_core(&copier->kernel, &core, &is_runnable))
        return;
    copier->sample.wait = is_runnable ? (struct thread_wait){.kind = WAIT_NONE}
                                      : kernel_thread_read_wait(&copier->kernel);
    enum core_outcome outcome = core_timer_check(copier->timer, core);
    copier->outcome = outcome == CORE_KEPT && !is_whole ? CORE_DENIED : outcome;
}

static void copier_destroy(struct core_copier *copier)
{
    if (!copier)
        return;
    core_timer_destroy(copier->timer);
    copier->context->core_copiers--;
    copier->context->recorder->core_copiers--;
    process_memory_close(&copier->memory);
    kernel_thread_fini(&copier->kernel);
    snapshot_fini(&copier->snapshot);
    array_fini(&copier->likely);
    array_fini(&copier->tasks);
    array_fini(&copier->stack.frames);
    free(copier);
}

static struct core_copier *copier_create(const struct thread *thread,
                                         struct thread_context *context)
{
    struct core_copier *copier = NEW(struct core_copier);
    *copier = (struct core_copier){.context = context,
                                   .delay_ns = context->recorder->encoder.period_ns,
                                   .python = *context->python};
    context->core_copiers++;
    context->recorder->core_copiers++;
    copier->python.memory = &copier->memory.memory;
    copier->python.objects = &copier->objects;
    kernel_thread_init(&copier->kernel, thread->kernel.pid, thread->kernel.tid);
    snapshot_init(&copier->snapshot, POOL_SIZE);
    if (process_memory_open(&copier->memory, thread->kernel.pid, copier->python.runtime) &&
        (copier->timer = core_timer_create(copy_on_its_core, copier)))
        return copier;
    copier_destroy(copier);
    return NULL;
}

void core_reader_fini(struct core_reader *reader)
{
    copier_destroy(reader->copier);
    reader->copier = NULL;
}

// Native frames must be from the same moment as Python's.
static bool is_suited(const struct thread *thread, const struct thread_context *context)
{
    return thread->visit_count == 1 && !context->unwinder &&
           context->recorder->encoder.period_ns >= SHORTEST_PERIOD_NS;
}

// Reports fold away what a framework's process does for itself, as in its event loop.
static bool is_of_the_job(const struct thread_context *context)
{
    array_each(frame, &context->reader->frames)
        if (frame->code && frame->code->kind.is_own)
            return true;
    return role_is_plain(context->program->info.role);
}

static bool has_room(const struct thread_context *context)
{
    return context->recorder->core_copiers < MAX_COPIERS &&
           (context->python->layout.is_free_threaded ||
            context->core_copiers < MAX_COPIERS_OF_A_GIL);
}

// Each race adds to a debt, which time pays off.
void core_reader_note(struct thread *thread, struct thread_context *context)
{
    struct core_reader *reader = &thread->core_reader;
    if (!context->reader->has_raced || context->now_ns < reader->end_ns || reader->copier ||
        !is_suited(thread, context) || !is_of_the_job(context))
        return;
    int64_t period_ns = context->recorder->encoder.period_ns, race_ns = TICKS_PER_RACE * period_ns;
    reader->paid_ns = MAX(reader->paid_ns, context->now_ns) + race_ns;
    if (reader->paid_ns <= context->now_ns + SPARE_RACES * race_ns || !has_room(context))
        return;
    reader->end_ns = context->now_ns + TICKS_COPIED * period_ns;
    reader->paid_ns = reader->end_ns + SPARE_RACES * race_ns;
    reader->copier = copier_create(thread, context);
}

static bool is_idle(const struct thread *thread, const struct thread_context *context)
{
    return context->now_ns - thread->ran_ns >= IDLE_NS;
}

// The next copy is taken before the next tick, so the timer must already know of the one after.
static void order_copies(struct core_copier *copier, const struct thread *thread,
                         const struct thread_context *context)
{
    const struct recorder *recorder = context->recorder;
    copier->state = thread->visits.items->state;
    copier->gil = context->threads.interpreters.items[copier->state.interpreter].gil.address;
    copier->current_tasks = context->asyncio.current_tasks.found;
    copier->delay_ns = MIN(copier->delay_ns + DELAY_STEP_NS,
                           clock_now_ns(recorder->clock) - recorder_tick_ns(recorder, 0));
    for (int ahead = 1; ahead <= 2 && !is_idle(thread, context); ahead++) {
        int64_t tick_ns = recorder_tick_ns(recorder, ahead);
        if (tick_ns > copier->last_ordered_ns)
            core_timer_add(copier->timer, tick_ns + copier->delay_ns - LEAD_NS);
        copier->last_ordered_ns = MAX(copier->last_ordered_ns, tick_ns);
    }
}

// Where the timer does not get the core at once, it still does whenever the thread is blocked. So
// only copies of a running thread show that it works.
static void update_debt(struct core_copier *copier)
{
    if (copier->outcome == CORE_DENIED)
        copier->debt += FAILURE_COST;
    else if (copier->outcome == CORE_KEPT && copier->sample.wait.kind == WAIT_NONE && copier->debt)
        copier->debt--;
}

// A late tick takes the next one's copy, or orders it too late. Then the last copy counts again,
// since an ordinary read would probably tear. It does not if the last tick passed the thread over.
static bool is_recent(const struct core_copier *copier, const struct thread *thread,
                      const struct thread_context *context)
{
    int64_t age_ns = context->now_ns - copier->copied_ns;
    if (copier->is_new && age_ns < context->recorder->encoder.period_ns)
        return true;
    return age_ns < MAX_LATENESS_NS && copier->looked_ns >= context->last_tick_ns &&
           !is_idle(thread, context);
}

static bool decode_copy(const struct core_copier *copier, struct thread_context *context)
{
    bool is_blocked = copier->sample.wait.kind != WAIT_NONE;
    stack_decode_still(context->reader, &context->codes, &copier->stack, is_blocked);
    if (copier->asyncio_task)
        context->reader->asyncio_task = copier->asyncio_task;
    return !context->reader->is_torn;
}

static void end_if_due(struct thread *thread, const struct thread_context *context)
{
    struct core_reader *reader = &thread->core_reader;
    bool has_failed = reader->copier->debt > MAX_DEBT;
    if (!has_failed && context->now_ns < reader->end_ns && is_suited(thread, context))
        return;
    reader->rest_ns = has_failed ? CLAMP(2 * reader->rest_ns, FIRST_REST_NS, MAX_REST_NS) : 0;
    reader->end_ns = context->now_ns + reader->rest_ns;
    core_reader_fini(reader);
}

bool core_reader_take(struct thread *thread, struct thread_context *context,
                      struct core_sample *sample)
{
    struct core_reader *reader = &thread->core_reader;
    if (reader->copier)
        end_if_due(thread, context);
    struct core_copier *copier = reader->copier;
    if (!copier || !core_timer_lock(copier->timer))
        return false;
    order_copies(copier, thread, context);
    if (copier->is_new)
        update_debt(copier);
    bool is_taken = copier->outcome == CORE_KEPT && is_recent(copier, thread, context) &&
                    decode_copy(copier, context);
    *sample = copier->sample;
    copier->copied_ns = is_taken ? copier->copied_ns : 0;
    copier->is_new = false;
    copier->looked_ns = context->now_ns;
    core_timer_unlock(copier->timer);
    return is_taken;
}
