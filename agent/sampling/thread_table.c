#include "sampling/thread_table.h"

#include "sampling/native_sampler.h"

#define WARM_NS (100 * MILLISECOND) // a thread that ran is watched this long
#define THREADS_SWEPT_PER_TICK 128
#define PATROL_INTERVAL_NS (50 * MILLISECOND)
#define NATIVE_PATROL_INTERVAL_NS (15 * MILLISECOND)
#define COUNT_INTERVAL_NS (200 * MILLISECOND)
#define SURPLUS_NS (5 * MILLISECOND) // above the lag of a CPU clock
#define DORMANCY_NS (3 * SECOND)
#define DORMANT_LOOK_INTERVAL_NS (40 * MILLISECOND)

void thread_table_init(struct thread_table *table, const struct program *program,
                       struct thread_context *context)
{
    *table = (struct thread_table){.program = program, .context = context};
    tids_init(&table->tids, program->pid);
    context->threads.are_outdated = true;
}

void thread_table_fini(struct thread_table *table)
{
    array_each(thread, &table->threads)
        thread_destroy(*thread, table->context);
    array_fini(&table->threads);
    array_fini(&table->watched);
    map_fini(&table->by_tid);
    tids_fini(&table->tids);
}

static struct thread *find_or_add_thread(struct thread_table *table, pid_t tid)
{
    struct thread *thread = map_get_pointer(&table->by_tid, tid);
    if (!thread) {
        thread = thread_create(table->program->pid, tid, table->context->now_ns);
        array_push(&table->threads, thread);
        map_put_pointer(&table->by_tid, tid, thread);
    }
    return thread;
}

static void add_visit(struct thread_table *table, const struct thread_state *state)
{
    struct thread *thread = find_or_add_thread(table, state->tid);
    array_extend_to(&thread->visits, thread->visit_count);
    struct visit *visit = &thread->visits.items[thread->visit_count++];
    thread->is_stack_known &= visit->state.address == state->address;
    visit->state = *state;
}

static void watch(struct thread_table *table, struct thread *thread)
{
    if (!thread->is_watched)
        array_push(&table->watched, thread);
    thread->is_watched = true;
}

// The holders go first, to be read while what we know of the GIL is fresh.
static void watch_holders(struct thread_table *table)
{
    array_each(thread, &table->threads)
        if (thread_is_last_holder(*thread, table->context))
            watch(table, *thread);
    struct thread **front = table->watched.items;
    array_each(each, &table->watched) {
        struct thread *thread = *each;
        if (thread_is_last_holder(thread, table->context)) {
            *each = *front;
            *front++ = thread;
        }
    }
}

static void drop_threads(struct thread_table *table, bool unlisted_too)
{
    for (size_t i = table->threads.count; i-- > 0;) {
        struct thread *thread = table->threads.items[i];
        if (thread->is_gone || (unlisted_too && !thread->visit_count)) {
            map_remove(&table->by_tid, thread->kernel.tid);
            thread_destroy(thread, table->context);
            array_remove(&table->threads, i);
        }
    }
}

static void add_native_threads(struct thread_table *table)
{
    pid_list tids = {0};
    procfs_list_threads(table->program->pid, &tids);
    table->listed_count = tids.count;
    for (size_t i = 0; i < MIN(tids.count, MAX_THREAD_STATES); i++)
        find_or_add_thread(table, tids.items[i]);
    array_fini(&tids);
    array_each(thread, &table->threads)
        if (!(*thread)->visit_count && (*thread)->native.frames.count)
            thread_leave_python(*thread, table->context);
}

// False if the program has ended. The threads of a killed process go one by one, and their last
// samples must outlast them.
static bool list_threads(struct thread_table *table)
{
    struct thread_context *context = table->context;
    const struct thread *main_thread = map_get_pointer(&table->by_tid, table->program->pid);
    if ((main_thread && main_thread->is_gone) ||
        (context->python && !threads_list(&context->threads, context->python, &table->tids)) ||
        program_has_ended(table->program))
        return false;
    context->names_read_ns = 0;
    drop_threads(table, false);
    array_each(thread, &table->threads)
        (*thread)->visit_count = 0;
    for (size_t i = context->threads.states.count; i-- > 0;)
        if (context->threads.states.items[i].tid)
            add_visit(table, &context->threads.states.items[i]);
    // A list that changed while we walked it proves nothing absent.
    drop_threads(table, !context->threads.is_partial && !context->unwinder);
    if (context->unwinder)
        add_native_threads(table);

    table->watched.count = 0;
    array_each(thread, &table->threads)
        if (((*thread)->is_watched |= !(*thread)->is_stack_known))
            array_push(&table->watched, *thread);
    return true;
}

// Whether the thread should stay watched.
static bool look_at(struct thread_table *table, struct thread *thread)
{
    struct thread_context *context = table->context;
    bool was_blocked = thread->sample.state >= STATE_BLOCKED;
    if ((thread->visit_count || context->unwinder) && !thread_sample(thread, context))
        context->threads.are_outdated = true;
    table->ran_ns = MAX(table->ran_ns, thread->ran_ns);
    thread->wakes_without_gil |= was_blocked && thread->sample.state == STATE_NATIVE &&
                                 !context->threads.gil_stirred &&
                                 !thread_is_last_holder(thread, context);
    return !thread->is_stack_known || context->now_ns - thread->ran_ns < WARM_NS ||
           thread_is_last_holder(thread, context);
}

// A blocked thread cannot run Python again without stirring the GIL, unless it was the last to hold
// it. So the kernel need not be asked in each tick, unless the thread has woken in some other way.
static bool is_surely_blocked(const struct thread *thread, const struct thread_context *context)
{
    if (!context->python || context->python->layout.is_free_threaded || context->unwinder ||
        context->threads.gil_stirred)
        return false;
    return thread->sample.state >= STATE_BLOCKED && thread->is_stack_known &&
           !thread->wakes_without_gil && !thread_is_last_holder(thread, context) &&
           context->now_ns - thread->looked_ns < DORMANT_LOOK_INTERVAL_NS;
}

// False if time ran out. It starts only now, since listing thousands of threads can take all of it.
static bool look_at_watched(struct thread_table *table, int64_t allowed_ns)
{
    struct thread **watched = table->watched.items;
    size_t count = table->watched.count, done = 0, kept = 0;
    const struct clock *clock = table->context->recorder->clock;
    int64_t deadline_ns = clock_now_ns(clock) + allowed_ns;
    // Each tick starts with the holder, and goes on from where the last one gave up.
    for (; done < count && (done < 2 || clock_now_ns(clock) < deadline_ns); done++) {
        struct thread *thread =
            watched[done ? 1 + (done - 1 + table->next_watched) % (count - 1) : 0];
        thread->is_watched = is_surely_blocked(thread, table->context) || look_at(table, thread);
    }
    table->next_watched += done < count ? done - 1 : 0;
    for (size_t i = 0; i < count; i++)
        if (watched[i]->is_watched)
            watched[kept++] = watched[i];
    table->watched.count = kept;
    return done == count;
}

// One that has long been idle shows at once if it holds the GIL. Otherwise it can wait a little,
// unless the process has used CPU time that nothing explains.
static bool deserves_sweep(const struct thread_table *table, const struct thread *thread)
{
    const struct thread_context *context = table->context;
    if (thread->is_watched || table->sweep_all_left)
        return !thread->is_watched;
    return thread->visit_count && (table->program->python.layout.is_free_threaded ||
                                   context->now_ns - thread->ran_ns < DORMANCY_NS ||
                                   context->now_ns - thread->looked_ns >= DORMANT_LOOK_INTERVAL_NS);
}

static void sweep(struct thread_table *table)
{
    size_t looks = 0;
    for (; looks < THREADS_SWEPT_PER_TICK && table->sweep_left && table->threads.count; looks++) {
        struct thread *thread = table->threads.items[table->next_swept++ % table->threads.count];
        if (!deserves_sweep(table, thread))
            table->is_sweep_owed |=
                thread->visit_count && !thread->is_watched && thread->looked_ns < table->stirred_ns;
        else if (look_at(table, thread))
            watch(table, thread);
        table->sweep_left--;
        table->sweep_all_left -= table->sweep_all_left > 0;
    }
}

// Threads without Python come and go with no sign in the interpreter.
static void patrol_native_sampler(struct thread_table *table, bool has_surplus)
{
    struct thread_context *context = table->context;
    table->next_patrol_ns = context->now_ns + NATIVE_PATROL_INTERVAL_NS;
    if (!has_surplus && context->now_ns < table->next_count_ns)
        return;
    table->next_count_ns = context->now_ns + COUNT_INTERVAL_NS;
    if (procfs_count_threads(table->program->pid) != table->listed_count)
        context->threads.are_outdated = true;
    array_each(thread, &table->threads)
        if (context->now_ns - (*thread)->ran_ns > DORMANCY_NS)
            perf_timer_close(&(*thread)->native.timer);
}

// What can change without stirring a GIL. A thread can wake and run native code: then the process's
// clock shows more than the watched threads explain.
static void patrol(struct thread_table *table)
{
    struct thread_context *context = table->context;
    bool is_active = context->now_ns - table->ran_ns < WARM_NS;
    table->next_patrol_ns = context->now_ns + PATROL_INTERVAL_NS;
    int64_t cpu_ns = is_active || context->unwinder ? procfs_cpu_ns(table->program->pid)
                                                    : table->program->cpu_ns;
    int64_t unexplained_ns = cpu_ns - (int64_t)context->threads_cpu_ns;
    bool has_surplus = unexplained_ns - table->unexplained_cpu_ns > SURPLUS_NS;
    if (table->is_sweep_owed && context->now_ns - table->stirred_ns >= DORMANT_LOOK_INTERVAL_NS) {
        table->sweep_left = table->threads.count;
        table->is_sweep_owed = false;
    }
    if (has_surplus) {
        table->sweep_left = table->sweep_all_left = table->threads.count;
        table->native_work_ns = context->now_ns;
    }
    if (has_surplus || unexplained_ns < table->unexplained_cpu_ns)
        table->unexplained_cpu_ns = unexplained_ns;
    if (context->unwinder)
        patrol_native_sampler(table, has_surplus);
}

// The GIL shows at once when a process that has long been idle runs Python. Its last holder can
// also pass from one wait to another, or into native code, between two ticks: that can wait a
// little.
static bool is_dormant(struct thread_table *table)
{
    const struct thread_context *context = table->context;
    if (context->now_ns - table->ran_ns < DORMANCY_NS || context->threads.gil_locked ||
        table->sweep_left || context->now_ns - table->looked_ns >= DORMANT_LOOK_INTERVAL_NS) {
        table->looked_ns = context->now_ns;
        return false;
    }
    return true;
}

static enum target_outcome peek_at_python(struct thread_table *table)
{
    struct thread_context *context = table->context;
    struct threads *threads = &context->threads;
    struct snapshot *snapshot = &context->reader->snapshot;
    // An interpreter that has ended makes the peek fail too.
    if (!threads_peek(threads, context->python, snapshot) || threads->are_outdated) {
        if (!list_threads(table))
            return TARGET_UNREADABLE;
        if (!threads_peek(threads, context->python, snapshot) && threads->interpreters.count)
            return TARGET_LATE;
        threads->gil_stirred = true;
    }
    if (threads->gil_stirred) {
        table->stirred_ns = context->now_ns;
        watch_holders(table);
    }
    if (threads->gil_stirred || context->python->layout.is_free_threaded)
        table->sweep_left = table->threads.count;
    return TARGET_SAMPLED;
}

static enum target_outcome sample_threads(struct thread_table *table, int64_t allowed_ns)
{
    struct threads *threads = &table->context->threads;
    if (table->context->python) {
        enum target_outcome outcome = peek_at_python(table);
        if (outcome != TARGET_SAMPLED)
            return outcome;
    } else if (threads->are_outdated) {
        if (!list_threads(table))
            return TARGET_UNREADABLE;
        threads->are_outdated = false;
    }
    if (!is_dormant(table) && !look_at_watched(table, allowed_ns))
        return TARGET_LATE;
    sweep(table);
    return TARGET_SAMPLED;
}

enum target_outcome thread_table_sample(struct thread_table *table, int64_t allowed_ns)
{
    struct thread_context *context = table->context;
    enum target_outcome outcome = sample_threads(table, allowed_ns);
    if (outcome == TARGET_SAMPLED && context->threads.are_outdated)
        outcome = sample_threads(table, allowed_ns);
    if (outcome != TARGET_UNREADABLE && context->now_ns >= table->next_patrol_ns &&
        !context->is_cpu_pending)
        patrol(table);
    return outcome;
}

void thread_table_forget_stacks(struct thread_table *table)
{
    array_each(thread, &table->threads) {
        if ((*thread)->visit_count) {
            (*thread)->is_stack_known = false;
            watch(table, *thread);
        }
    }
}

bool thread_table_has_run_since(const struct thread_table *table, int64_t then_ns)
{
    return table->ran_ns >= then_ns ||
           table->context->now_ns - table->native_work_ns <= 2 * WARM_NS;
}
