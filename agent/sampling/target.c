#include "sampling/target.h"

#include "counters/process_counters.h"
#include "counters/span_file.h"
#include "sampling/ledger.h"
#include "sampling/obituary.h"
#include "sampling/sharing.h"

#define WARM_NS (100 * MILLISECOND) // a thread that ran is watched this long
#define THREADS_SWEPT_PER_TICK 128
#define PATROL_INTERVAL_NS (50 * MILLISECOND)
#define NATIVE_PATROL_INTERVAL_NS (15 * MILLISECOND)
#define COUNT_INTERVAL_NS (200 * MILLISECOND)
#define SURPLUS_NS (5 * MILLISECOND) // above the lag of a CPU clock
#define DORMANCY_NS (3 * SECOND)
#define DORMANT_LOOK_INTERVAL_NS (40 * MILLISECOND)
#define REST_FACTOR 3
#define IDLE_POLL_INTERVAL_NS SECOND
#define SPAN_SEARCH_INTERVAL_NS (100 * MILLISECOND)

struct target {
    const struct program *program;
    struct thread_context context;
    struct tids tids;
    struct map by_tid;

    // The watched get a look in each tick: those that ran lately, and the GILs' last holders. The
    // rest are swept when something says that one of them may have woken.
    thread_list threads, watched;
    size_t next_watched, next_swept, sweep_left;
    size_t sweep_all_left; // a GIL says nothing of threads without Python, so most sweeps skip them
    size_t listed_count;   // of all its threads, with native frames

    int64_t ran_ns, looked_ns;
    int64_t unexplained_cpu_ns, next_patrol_ns, next_count_ns;
    int64_t overrun_ns, rest_until_ns;

    struct sharing sharing;
    struct meter meter;
    struct process_counters counters;
    struct ledger *ledger;  // once it has used a GPU
    int64_t native_work_ns; // when threads that we do not watch were last seen to have run
    bool has_mapped_much;
    int64_t next_span_search_ns;
};

static uint32_t add_process_row(const struct target *target)
{
    struct recorder *recorder = target->context.recorder;
    return dictionary_add_process(&recorder->encoder.dictionary,
                                  recorder_describe(recorder, target->program));
}

struct target *target_create(struct program *program, struct recorder *recorder,
                             struct stack_reader *reader, struct workbench *bench)
{
    struct target *target = NEW(struct target);
    target->program = program;
    target->context =
        (struct thread_context){program->location == PYTHON_FOUND ? &program->python : NULL,
                                &program->memory.memory, recorder, reader, .bench = bench};
    if (bench->method)
        target->context.unwinder = unwinder_create(program->pid, &program->memory.memory,
                                                   program->python.runtime, &bench->symbols);
    target->context.threads.are_outdated = true;
    target->context.process_row = add_process_row(target);
    code_cache_init(&target->context.codes, &program->python);
    tids_init(&target->tids, program->pid);
    task_finder_init(&target->context.tasks, program->pid, &program->python, &program->purpose);
    meter_init(&target->meter, program->pid);
    process_counters_init(&target->counters, program->pid, clock_monotonic_ns());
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
    array_fini(&target->watched);
    map_fini(&target->by_tid);
    tids_fini(&target->tids);
    unwinder_destroy(context->unwinder);
    threads_fini(&context->threads);
    code_cache_fini(&context->codes);
    intern_fini(&context->files.paths);
    asyncio_fini(&context->asyncio);
    thread_names_fini(&context->names);
    task_finder_fini(&context->tasks);
    buffer_fini(&context->text);
    free(context->shared_task.name);
    encoder_set_residency(&context->recorder->encoder, context->process_row, (struct residency){0});
    meter_fini(&target->meter);
    process_counters_fini(&target->counters);
    free(target->ledger);
    sharing_fini(&target->sharing);
    free(target);
}

void target_restate(struct target *target, const struct dictionary *from)
{
    struct encoder *encoder = &target->context.recorder->encoder;
    uint32_t row = add_process_row(target);
    if (from == &encoder->dictionary) {
        if (row == target->context.process_row)
            return;
        encoder_set_residency(encoder, target->context.process_row, (struct residency){0});
    }
    target->context.process_row = row;
    encoder_set_residency(encoder, row, target->meter.residency);
    array_each(thread, &target->threads)
        thread_restate(*thread, &target->context, from);
    if (target->ledger)
        ledger_restate(target->ledger, &target->context, from);
}

void target_read_counters(struct target *target, int64_t now_ns)
{
    process_counters_read(&target->counters, target->program->cpu_ns, now_ns,
                          target->context.process_row, &target->context.recorder->encoder);
}

void target_add_gpu_reading(struct target *target, struct reading reading)
{
    struct encoder *encoder = &target->context.recorder->encoder;
    reading.process = target->context.process_row;
    encoder_add_reading(encoder, &reading);
    if (!target->ledger) {
        target->ledger = NEW(struct ledger);
        ledger_note(target->ledger, &target->threads, reading.end_ns);
    }
    if (reading.gauge == WIRE__GAUGE__GPU_USE)
        ledger_charge_use(target->ledger, &reading, encoder);
    else
        ledger_charge_memory(target->ledger, reading.value, reading.end_ns, encoder);
}

struct thread_context *target_context(struct target *target)
{
    return &target->context;
}

bool target_may_have_spans(struct target *target)
{
    if (!target->has_mapped_much || target->context.now_ns < target->next_span_search_ns)
        return false;
    target->has_mapped_much = false;
    target->next_span_search_ns = target->context.now_ns + SPAN_SEARCH_INTERVAL_NS;
    return true;
}

bool target_has_new_purpose(struct target *target)
{
    bool is_stale = target->context.tasks.is_purpose_stale;
    target->context.tasks.is_purpose_stale = false;
    return is_stale;
}

pid_t target_translate_tid(const struct target *target, pid_t inner)
{
    return tids_translate(&target->tids, inner);
}

struct obituary *target_draft_obituary(const struct target *target, int64_t machine_kills)
{
    return obituary_create(&target->meter, &target->threads, &target->context, machine_kills);
}

static struct thread *find_or_add_thread(struct target *target, pid_t tid)
{
    struct thread *thread = map_get_pointer(&target->by_tid, tid);
    if (!thread) {
        thread = thread_create(target->program->pid, tid, target->context.now_ns);
        array_push(&target->threads, thread);
        map_put_pointer(&target->by_tid, tid, thread);
    }
    return thread;
}

static void add_visit(struct target *target, const struct thread_state *state)
{
    struct thread *thread = find_or_add_thread(target, state->tid);
    array_extend_to(&thread->visits, thread->visit_count);
    struct visit *visit = &thread->visits.items[thread->visit_count++];
    thread->is_stack_known &= visit->state.address == state->address;
    visit->state = *state;
}

static void watch(struct target *target, struct thread *thread)
{
    if (!thread->is_watched)
        array_push(&target->watched, thread);
    thread->is_watched = true;
}

// The holders go first, to be read while what we know of the GIL is fresh.
static void watch_holders(struct target *target)
{
    array_each(thread, &target->threads)
        if (thread_is_last_holder(*thread, &target->context))
            watch(target, *thread);
    struct thread **front = target->watched.items;
    array_each(each, &target->watched) {
        struct thread *thread = *each;
        if (thread_is_last_holder(thread, &target->context)) {
            *each = *front;
            *front++ = thread;
        }
    }
}

static void drop_threads(struct target *target, bool unlisted_too)
{
    for (size_t i = target->threads.count; i-- > 0;) {
        struct thread *thread = target->threads.items[i];
        if (thread->is_gone || (unlisted_too && !thread->visit_count)) {
            map_remove(&target->by_tid, thread->task.tid);
            thread_destroy(thread, &target->context);
            array_remove(&target->threads, i);
        }
    }
}

// The threads of a killed process go one by one, and their last samples must outlast them.
static bool is_dying(pid_t pid)
{
    struct process_stat stat;
    return !procfs_stat(pid, &stat) || (stat.exit_status && stat.state != 'T' && stat.state != 't');
}

static void add_native_threads(struct target *target)
{
    pid_list tids = {0};
    procfs_list_threads(target->program->pid, &tids);
    target->listed_count = tids.count;
    for (size_t i = 0; i < MIN(tids.count, MAX_THREAD_STATES); i++)
        find_or_add_thread(target, tids.items[i]);
    array_fini(&tids);
    array_each(thread, &target->threads)
        if (!(*thread)->visit_count && (*thread)->below.frames.count)
            thread_leave_python(*thread, &target->context);
}

// False if the process is gone. Another may have its id by now, and even its addresses.
static bool list_threads(struct target *target)
{
    struct thread_context *context = &target->context;
    const struct thread *main_thread = map_get_pointer(&target->by_tid, target->program->pid);
    if ((main_thread && main_thread->is_gone) ||
        (context->python && !threads_list(&context->threads, context->python, &target->tids)) ||
        is_dying(target->program->pid))
        return false;
    context->names_read_ns = 0;
    drop_threads(target, false);
    array_each(thread, &target->threads)
        (*thread)->visit_count = 0;
    for (size_t i = context->threads.states.count; i-- > 0;)
        if (context->threads.states.items[i].tid)
            add_visit(target, &context->threads.states.items[i]);
    // A list that changed while we walked it proves nothing absent.
    drop_threads(target, !context->threads.is_partial && !context->unwinder);
    if (context->unwinder)
        add_native_threads(target);

    target->watched.count = 0;
    array_each(thread, &target->threads)
        if (((*thread)->is_watched |= !(*thread)->is_stack_known))
            array_push(&target->watched, *thread);
    return true;
}

// Whether the thread should stay watched.
static bool look_at(struct target *target, struct thread *thread)
{
    struct thread_context *context = &target->context;
    if ((thread->visit_count || context->unwinder) && !thread_sample(thread, context))
        context->threads.are_outdated = true;
    target->ran_ns = MAX(target->ran_ns, thread->ran_ns);
    return !thread->is_stack_known || context->now_ns - thread->ran_ns < WARM_NS ||
           thread_is_last_holder(thread, context);
}

// False if time ran out.
static bool look_at_watched(struct target *target, int64_t deadline_ns)
{
    struct thread **watched = target->watched.items;
    size_t count = target->watched.count, done = 0, kept = 0;
    // Each tick starts with the holder, and goes on from where the last one gave up.
    for (; done < count && (done < 2 || clock_monotonic_ns() < deadline_ns); done++) {
        struct thread *thread =
            watched[done ? 1 + (done - 1 + target->next_watched) % (count - 1) : 0];
        thread->is_watched = look_at(target, thread);
    }
    target->next_watched += done < count ? done - 1 : 0;
    for (size_t i = 0; i < count; i++)
        if (watched[i]->is_watched)
            watched[kept++] = watched[i];
    target->watched.count = kept;
    return done == count;
}

static void sweep(struct target *target)
{
    for (size_t i = 0; i < THREADS_SWEPT_PER_TICK && target->sweep_left;
         i++, target->sweep_left--) {
        if (!target->threads.count)
            break;
        struct thread *thread = target->threads.items[target->next_swept++ % target->threads.count];
        if (!thread->is_watched && (thread->visit_count || target->sweep_all_left) &&
            look_at(target, thread))
            watch(target, thread);
        target->sweep_all_left -= target->sweep_all_left > 0;
    }
}

// Threads without Python come and go with no sign in the interpreter.
static void patrol_below(struct target *target, bool has_surplus)
{
    struct thread_context *context = &target->context;
    target->next_patrol_ns = context->now_ns + NATIVE_PATROL_INTERVAL_NS;
    if (!has_surplus && context->now_ns < target->next_count_ns)
        return;
    target->next_count_ns = context->now_ns + COUNT_INTERVAL_NS;
    if (procfs_count_threads(target->program->pid) != target->listed_count)
        context->threads.are_outdated = true;
    array_each(thread, &target->threads)
        if (context->now_ns - (*thread)->ran_ns > DORMANCY_NS)
            perf_probe_close(&(*thread)->below.probe);
}

// What can change without stirring a GIL. A thread can wake and run native code: then the process's
// clock shows more than the watched threads explain.
static void patrol(struct target *target)
{
    struct thread_context *context = &target->context;
    bool is_active = context->now_ns - target->ran_ns < WARM_NS;
    target->next_patrol_ns = context->now_ns + PATROL_INTERVAL_NS;
    int64_t cpu_ns = is_active || context->unwinder ? procfs_cpu_ns(target->program->pid)
                                                    : target->program->cpu_ns;
    int64_t unexplained_ns = cpu_ns - (int64_t)context->threads_cpu_ns;
    bool has_surplus = unexplained_ns - target->unexplained_cpu_ns > SURPLUS_NS;
    if (has_surplus) {
        target->sweep_left = target->sweep_all_left = target->threads.count;
        target->native_work_ns = context->now_ns;
    }
    if (has_surplus || unexplained_ns < target->unexplained_cpu_ns)
        target->unexplained_cpu_ns = unexplained_ns;
    if (is_active && context->python && !context->threads.gil_locked)
        threads_check_interpreters(&context->threads, context->python);
    if (context->unwinder)
        patrol_below(target, has_surplus);
}

// The GIL shows at once when a process that has long been idle runs Python. Its last holder can
// also pass from one wait to another, or into native code, between two ticks: that can wait a
// little.
static bool is_dormant(struct target *target)
{
    const struct thread_context *context = &target->context;
    if (context->now_ns - target->ran_ns < DORMANCY_NS || context->threads.gil_locked ||
        target->sweep_left || context->now_ns - target->looked_ns >= DORMANT_LOOK_INTERVAL_NS) {
        target->looked_ns = context->now_ns;
        return false;
    }
    return true;
}

static enum target_outcome glance_at_python(struct target *target)
{
    struct thread_context *context = &target->context;
    struct threads *threads = &context->threads;
    struct snapshot *snapshot = &context->reader->snapshot;
    // An interpreter that has ended makes the glance fail too.
    if (!threads_glance(threads, context->python, snapshot) || threads->are_outdated) {
        if (!list_threads(target))
            return TARGET_UNREADABLE;
        if (!threads_glance(threads, context->python, snapshot) && threads->interpreters.count)
            return TARGET_LATE;
        threads->gil_stirred = true;
    }
    if (threads->gil_stirred)
        watch_holders(target);
    if (threads->gil_stirred || context->python->layout.is_free_threaded)
        target->sweep_left = target->threads.count;
    return TARGET_SAMPLED;
}

static enum target_outcome sample_threads(struct target *target, int64_t deadline_ns)
{
    struct threads *threads = &target->context.threads;
    if (target->context.python) {
        enum target_outcome outcome = glance_at_python(target);
        if (outcome != TARGET_SAMPLED)
            return outcome;
    } else if (threads->are_outdated) {
        if (!list_threads(target))
            return TARGET_UNREADABLE;
        threads->are_outdated = false;
    }
    if (!is_dormant(target) && !look_at_watched(target, deadline_ns))
        return TARGET_LATE;
    sweep(target);
    return TARGET_SAMPLED;
}

static void share_tasks(struct target *target)
{
    const struct target *parent = target->program->parent ? target->program->parent->target : NULL;
    sharing_update(&target->sharing, &target->context, &target->threads,
                   parent ? sharing_offer(&parent->sharing, &parent->context) : NULL);
}

// Memory changes only when something runs, or when the kernel takes pages away.
static void poll_memory(struct target *target)
{
    struct meter *meter = &target->meter;
    int64_t now_ns = target->context.now_ns, mapped_bytes = meter->mapped_bytes;
    if (target->ran_ns < meter->polled_ns && now_ns - target->native_work_ns > 2 * WARM_NS &&
        now_ns - meter->polled_ns < IDLE_POLL_INTERVAL_NS)
        return;
    meter_poll(meter, &target->context, &target->watched, &target->threads);
    target->has_mapped_much |= meter->mapped_bytes - mapped_bytes > (int64_t)SPAN_LANE_SIZE / 2;
}

void target_settle(struct target *target)
{
    array_each(thread, &target->watched)
        below_settle(*thread, &target->context);
}

enum target_outcome target_sample(struct target *target, int64_t now_ns, int64_t allowance_ns)
{
    struct thread_context *context = &target->context;
    if (now_ns < target->rest_until_ns)
        return TARGET_LATE;
    context->now_ns = now_ns;
    context->is_cpu_pending = false;
    code_cache_advance(&context->codes, now_ns);
    share_tasks(target);

    enum target_outcome outcome = sample_threads(target, now_ns + allowance_ns);
    if (outcome == TARGET_SAMPLED && context->threads.are_outdated)
        outcome = sample_threads(target, now_ns + allowance_ns);
    if (outcome == TARGET_UNREADABLE)
        return outcome;
    if (now_ns >= target->next_patrol_ns && !context->is_cpu_pending)
        patrol(target);
    share_tasks(target);
    poll_memory(target);
    if (target->ledger)
        ledger_note(target->ledger, &target->threads, now_ns);

    // One slow tick may be the agent's own wait for a CPU.
    int64_t end_ns = clock_monotonic_ns(), overrun_ns = end_ns - now_ns - 2 * allowance_ns;
    target->rest_until_ns = end_ns + MIN(overrun_ns, target->overrun_ns) * REST_FACTOR;
    target->overrun_ns = overrun_ns;
    if (context->recorder->wants_source)
        sources_capture(&context->recorder->captured, &context->files, target->program,
                        context->recorder);
    return outcome;
}
