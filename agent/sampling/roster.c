#include "sampling/roster.h"

#include "sampling/below.h"

#define WARM_NS (100 * MILLISECOND) // a thread that ran is watched this long
#define THREADS_SWEPT_PER_TICK 128
#define PATROL_INTERVAL_NS (50 * MILLISECOND)
#define NATIVE_PATROL_INTERVAL_NS (15 * MILLISECOND)
#define COUNT_INTERVAL_NS (200 * MILLISECOND)
#define SURPLUS_NS (5 * MILLISECOND) // above the lag of a CPU clock
#define DORMANCY_NS (3 * SECOND)
#define DORMANT_LOOK_INTERVAL_NS (40 * MILLISECOND)

void roster_init(struct roster *roster, const struct program *program,
                 struct thread_context *context)
{
    *roster = (struct roster){.program = program, .context = context};
    tids_init(&roster->tids, program->pid);
    context->threads.are_outdated = true;
}

void roster_fini(struct roster *roster)
{
    array_each(thread, &roster->threads)
        thread_destroy(*thread, roster->context);
    array_fini(&roster->threads);
    array_fini(&roster->watched);
    map_fini(&roster->by_tid);
    tids_fini(&roster->tids);
}

static struct thread *find_or_add_thread(struct roster *roster, pid_t tid)
{
    struct thread *thread = map_get_pointer(&roster->by_tid, tid);
    if (!thread) {
        thread = thread_create(roster->program->pid, tid, roster->context->now_ns);
        array_push(&roster->threads, thread);
        map_put_pointer(&roster->by_tid, tid, thread);
    }
    return thread;
}

static void add_visit(struct roster *roster, const struct thread_state *state)
{
    struct thread *thread = find_or_add_thread(roster, state->tid);
    array_extend_to(&thread->visits, thread->visit_count);
    struct visit *visit = &thread->visits.items[thread->visit_count++];
    thread->is_stack_known &= visit->state.address == state->address;
    visit->state = *state;
}

static void watch(struct roster *roster, struct thread *thread)
{
    if (!thread->is_watched)
        array_push(&roster->watched, thread);
    thread->is_watched = true;
}

// The holders go first, to be read while what we know of the GIL is fresh.
static void watch_holders(struct roster *roster)
{
    array_each(thread, &roster->threads)
        if (thread_is_last_holder(*thread, roster->context))
            watch(roster, *thread);
    struct thread **front = roster->watched.items;
    array_each(each, &roster->watched) {
        struct thread *thread = *each;
        if (thread_is_last_holder(thread, roster->context)) {
            *each = *front;
            *front++ = thread;
        }
    }
}

static void drop_threads(struct roster *roster, bool unlisted_too)
{
    for (size_t i = roster->threads.count; i-- > 0;) {
        struct thread *thread = roster->threads.items[i];
        if (thread->is_gone || (unlisted_too && !thread->visit_count)) {
            map_remove(&roster->by_tid, thread->task.tid);
            thread_destroy(thread, roster->context);
            array_remove(&roster->threads, i);
        }
    }
}

static void add_native_threads(struct roster *roster)
{
    pid_list tids = {0};
    procfs_list_threads(roster->program->pid, &tids);
    roster->listed_count = tids.count;
    for (size_t i = 0; i < MIN(tids.count, MAX_THREAD_STATES); i++)
        find_or_add_thread(roster, tids.items[i]);
    array_fini(&tids);
    array_each(thread, &roster->threads)
        if (!(*thread)->visit_count && (*thread)->below.frames.count)
            thread_leave_python(*thread, roster->context);
}

// False if the program has ended. The threads of a killed process go one by one, and their last
// samples must outlast them.
static bool list_threads(struct roster *roster)
{
    struct thread_context *context = roster->context;
    const struct thread *main_thread = map_get_pointer(&roster->by_tid, roster->program->pid);
    if ((main_thread && main_thread->is_gone) ||
        (context->python && !threads_list(&context->threads, context->python, &roster->tids)) ||
        program_has_ended(roster->program))
        return false;
    context->names_read_ns = 0;
    drop_threads(roster, false);
    array_each(thread, &roster->threads)
        (*thread)->visit_count = 0;
    for (size_t i = context->threads.states.count; i-- > 0;)
        if (context->threads.states.items[i].tid)
            add_visit(roster, &context->threads.states.items[i]);
    // A list that changed while we walked it proves nothing absent.
    drop_threads(roster, !context->threads.is_partial && !context->unwinder);
    if (context->unwinder)
        add_native_threads(roster);

    roster->watched.count = 0;
    array_each(thread, &roster->threads)
        if (((*thread)->is_watched |= !(*thread)->is_stack_known))
            array_push(&roster->watched, *thread);
    return true;
}

// Whether the thread should stay watched.
static bool look_at(struct roster *roster, struct thread *thread)
{
    struct thread_context *context = roster->context;
    if ((thread->visit_count || context->unwinder) && !thread_sample(thread, context))
        context->threads.are_outdated = true;
    roster->ran_ns = MAX(roster->ran_ns, thread->ran_ns);
    return !thread->is_stack_known || context->now_ns - thread->ran_ns < WARM_NS ||
           thread_is_last_holder(thread, context);
}

// False if time ran out.
static bool look_at_watched(struct roster *roster, int64_t deadline_ns)
{
    struct thread **watched = roster->watched.items;
    size_t count = roster->watched.count, done = 0, kept = 0;
    const struct clock *clock = roster->context->recorder->clock;
    // Each tick starts with the holder, and goes on from where the last one gave up.
    for (; done < count && (done < 2 || clock_now_ns(clock) < deadline_ns); done++) {
        struct thread *thread =
            watched[done ? 1 + (done - 1 + roster->next_watched) % (count - 1) : 0];
        thread->is_watched = look_at(roster, thread);
    }
    roster->next_watched += done < count ? done - 1 : 0;
    for (size_t i = 0; i < count; i++)
        if (watched[i]->is_watched)
            watched[kept++] = watched[i];
    roster->watched.count = kept;
    return done == count;
}

// One that has long been idle shows at once if it holds the GIL. Otherwise it can wait a little,
// unless the process has used CPU time that nothing explains.
static bool deserves_sweep(const struct roster *roster, const struct thread *thread)
{
    const struct thread_context *context = roster->context;
    if (thread->is_watched || roster->sweep_all_left)
        return !thread->is_watched;
    return thread->visit_count && (roster->program->python.layout.is_free_threaded ||
                                   context->now_ns - thread->ran_ns < DORMANCY_NS ||
                                   context->now_ns - thread->looked_ns >= DORMANT_LOOK_INTERVAL_NS);
}

static void sweep(struct roster *roster)
{
    size_t looks = 0;
    for (; looks < THREADS_SWEPT_PER_TICK && roster->sweep_left && roster->threads.count; looks++) {
        struct thread *thread = roster->threads.items[roster->next_swept++ % roster->threads.count];
        if (!deserves_sweep(roster, thread))
            roster->is_sweep_owed |= thread->visit_count && !thread->is_watched &&
                                     thread->looked_ns < roster->stirred_ns;
        else if (look_at(roster, thread))
            watch(roster, thread);
        roster->sweep_left--;
        roster->sweep_all_left -= roster->sweep_all_left > 0;
    }
}

// Threads without Python come and go with no sign in the interpreter.
static void patrol_below(struct roster *roster, bool has_surplus)
{
    struct thread_context *context = roster->context;
    roster->next_patrol_ns = context->now_ns + NATIVE_PATROL_INTERVAL_NS;
    if (!has_surplus && context->now_ns < roster->next_count_ns)
        return;
    roster->next_count_ns = context->now_ns + COUNT_INTERVAL_NS;
    if (procfs_count_threads(roster->program->pid) != roster->listed_count)
        context->threads.are_outdated = true;
    array_each(thread, &roster->threads)
        if (context->now_ns - (*thread)->ran_ns > DORMANCY_NS)
            perf_probe_close(&(*thread)->below.probe);
}

// What can change without stirring a GIL. A thread can wake and run native code: then the process's
// clock shows more than the watched threads explain.
static void patrol(struct roster *roster)
{
    struct thread_context *context = roster->context;
    bool is_active = context->now_ns - roster->ran_ns < WARM_NS;
    roster->next_patrol_ns = context->now_ns + PATROL_INTERVAL_NS;
    int64_t cpu_ns = is_active || context->unwinder ? procfs_cpu_ns(roster->program->pid)
                                                    : roster->program->cpu_ns;
    int64_t unexplained_ns = cpu_ns - (int64_t)context->threads_cpu_ns;
    bool has_surplus = unexplained_ns - roster->unexplained_cpu_ns > SURPLUS_NS;
    if (roster->is_sweep_owed && context->now_ns - roster->stirred_ns >= DORMANT_LOOK_INTERVAL_NS) {
        roster->sweep_left = roster->threads.count;
        roster->is_sweep_owed = false;
    }
    if (has_surplus) {
        roster->sweep_left = roster->sweep_all_left = roster->threads.count;
        roster->native_work_ns = context->now_ns;
    }
    if (has_surplus || unexplained_ns < roster->unexplained_cpu_ns)
        roster->unexplained_cpu_ns = unexplained_ns;
    if (context->unwinder)
        patrol_below(roster, has_surplus);
}

// The GIL shows at once when a process that has long been idle runs Python. Its last holder can
// also pass from one wait to another, or into native code, between two ticks: that can wait a
// little.
static bool is_dormant(struct roster *roster)
{
    const struct thread_context *context = roster->context;
    if (context->now_ns - roster->ran_ns < DORMANCY_NS || context->threads.gil_locked ||
        roster->sweep_left || context->now_ns - roster->looked_ns >= DORMANT_LOOK_INTERVAL_NS) {
        roster->looked_ns = context->now_ns;
        return false;
    }
    return true;
}

static enum target_outcome glance_at_python(struct roster *roster)
{
    struct thread_context *context = roster->context;
    struct threads *threads = &context->threads;
    struct snapshot *snapshot = &context->reader->snapshot;
    // An interpreter that has ended makes the glance fail too.
    if (!threads_glance(threads, context->python, snapshot) || threads->are_outdated) {
        if (!list_threads(roster))
            return TARGET_UNREADABLE;
        if (!threads_glance(threads, context->python, snapshot) && threads->interpreters.count)
            return TARGET_LATE;
        threads->gil_stirred = true;
    }
    if (threads->gil_stirred) {
        roster->stirred_ns = context->now_ns;
        watch_holders(roster);
    }
    if (threads->gil_stirred || context->python->layout.is_free_threaded)
        roster->sweep_left = roster->threads.count;
    return TARGET_SAMPLED;
}

static enum target_outcome sample_threads(struct roster *roster, int64_t deadline_ns)
{
    struct threads *threads = &roster->context->threads;
    if (roster->context->python) {
        enum target_outcome outcome = glance_at_python(roster);
        if (outcome != TARGET_SAMPLED)
            return outcome;
    } else if (threads->are_outdated) {
        if (!list_threads(roster))
            return TARGET_UNREADABLE;
        threads->are_outdated = false;
    }
    if (!is_dormant(roster) && !look_at_watched(roster, deadline_ns))
        return TARGET_LATE;
    sweep(roster);
    return TARGET_SAMPLED;
}

enum target_outcome roster_sample(struct roster *roster, int64_t deadline_ns)
{
    struct thread_context *context = roster->context;
    enum target_outcome outcome = sample_threads(roster, deadline_ns);
    if (outcome == TARGET_SAMPLED && context->threads.are_outdated)
        outcome = sample_threads(roster, deadline_ns);
    if (outcome != TARGET_UNREADABLE && context->now_ns >= roster->next_patrol_ns &&
        !context->is_cpu_pending)
        patrol(roster);
    return outcome;
}

void roster_forget_stacks(struct roster *roster)
{
    array_each(thread, &roster->threads) {
        if ((*thread)->visit_count) {
            (*thread)->is_stack_known = false;
            watch(roster, *thread);
        }
    }
}

bool roster_has_run_since(const struct roster *roster, int64_t then_ns)
{
    return roster->ran_ns >= then_ns ||
           roster->context->now_ns - roster->native_work_ns <= 2 * WARM_NS;
}
