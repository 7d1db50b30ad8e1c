#include "sampling/target.h"

#include "counters/process_counters.h"
#include "counters/span_file.h"
#include "model/memory_limit.h"
#include "os/access.h"
#include "sampling/exit_report.h"
#include "sampling/gpu_attribution.h"
#include "sampling/stalls.h"
#include "sampling/task_inheritance.h"
#include "sampling/thread_task.h"

#define NEW_FORK_NS (50 * MILLISECOND)
#define ACTIVITY_NS (3 * SECOND)
#define IDLE_POLL_INTERVAL_NS SECOND
#define SPAN_SEARCH_INTERVAL_NS (100 * MILLISECOND)

struct target {
    struct program *program;
    struct thread_context context;
    struct thread_table table;
    Wire__Role role; // under which its threads' tasks were found
    struct pacing pacing;
    bool has_told_of_pacing;

    struct task_inheritance inheritance;
    struct stall_watch stalls;
    struct memory_attribution rss;
    struct process_counters counters;
    struct gpu_attribution *attribution; // once it has used a GPU
    bool has_mapped_much;
    int64_t next_span_search_ns;
};

static uint32_t add_process_row(const struct target *target)
{
    struct recorder *recorder = target->context.recorder;
    return dictionary_add_process(&recorder->encoder.dictionary,
                                  recorder_describe(recorder, target->program));
}

// A new fork is in its parent's cgroup, and has its modules at the same addresses.
static const struct target *find_forking_parent(const struct program *program, int64_t now_ns)
{
    const struct program *parent = program->parent;
    return parent && parent->image == program->image && now_ns - program->started_ns < NEW_FORK_NS
               ? parent->target
               : NULL;
}

struct target *target_create(struct program *program, struct recorder *recorder,
                             struct stack_reader *reader, struct native_scratch *scratch)
{
    struct target *target = NEW(struct target);
    target->program = program;
    target->context =
        (struct thread_context){program,
                                program->location == PYTHON_FOUND ? &program->python : NULL,
                                &program->memory.memory,
                                recorder,
                                reader,
                                .scratch = scratch,
                                .files.python = &program->python};
    if (scratch->helper)
        target->context.unwinder =
            unwinder_create(program->pid, &program->memory.memory, program->python.runtime,
                            &scratch->symbols, scratch->helper);
    if (access_lacks_files(program->pid))
        attachments_notice(&recorder->attachments,
                           "cannot see the roles, labels and waits of other users' "
                           "processes; grant the agent CAP_DAC_READ_SEARCH");
    target->context.process_row = add_process_row(target);
    code_cache_init(&target->context.codes, &program->python);
    thread_table_init(&target->table, program, &target->context);
    task_finder_init(&target->context.tasks, program->pid, &program->info, &target->context.codes,
                     &target->context.asyncio);
    int64_t now_ns = clock_now_ns(recorder->clock);
    const struct target *parent = find_forking_parent(program, now_ns);
    memory_attribution_init(&target->rss, program->pid, parent ? &parent->rss : NULL);
    target->rss.stated_limit_kib = memory_limit_find(program->info.labels.text).kib;
    process_counters_init(&target->counters, program->pid, parent ? &parent->counters : NULL,
                          now_ns);
    if (parent) {
        target->context.names.active = parent->context.names.active;
        target->context.asyncio.current_tasks = parent->context.asyncio.current_tasks;
    }
    return target;
}

void target_destroy(struct target *target)
{
    if (!target)
        return;
    struct thread_context *context = &target->context;
    thread_table_fini(&target->table);
    unwinder_destroy(context->unwinder);
    threads_fini(&context->threads);
    code_cache_fini(&context->codes);
    source_queue_fini(&context->files);
    struct asyncio_source source = thread_context_asyncio(context);
    asyncio_runs_fini(&context->asyncio_runs, &source);
    asyncio_fini(&context->asyncio);
    wait_names_fini(&context->waits);
    thread_names_fini(&context->names);
    task_finder_fini(&context->tasks);
    buffer_fini(&context->text);
    free(context->shared_task.name);
    encoder_set_rss(&context->recorder->encoder, context->process_row, (struct rss){0});
    memory_attribution_fini(&target->rss);
    process_counters_fini(&target->counters);
    free(target->attribution);
    task_inheritance_fini(&target->inheritance);
    free(target);
}

void target_restate(struct target *target, const struct dictionary *from)
{
    struct encoder *encoder = &target->context.recorder->encoder;
    uint32_t row = add_process_row(target);
    target->rss.stated_limit_kib = memory_limit_find(target->program->info.labels.text).kib;
    if (from == &encoder->dictionary) {
        if (row == target->context.process_row)
            return;
        encoder_set_rss(encoder, target->context.process_row, (struct rss){0});
    }
    target->context.process_row = row;
    encoder_set_rss(encoder, row, target->rss.rss);
    array_each(thread, &target->table.threads)
        thread_restate(*thread, &target->context, from);
    if (target->attribution)
        gpu_attribution_restate(target->attribution, &target->context, from);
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
    if (!target->attribution) {
        target->attribution = NEW(struct gpu_attribution);
        target->context.uses_a_gpu = true;
        thread_table_forget_stacks(&target->table);
        gpu_attribution_note(target->attribution, &target->table.threads, reading.end_ns);
    }
    if (reading.gauge == WIRE__GAUGE__GPU_USE)
        gpu_attribution_add_use(target->attribution, &reading, encoder);
    else
        gpu_attribution_add_memory(target->attribution, reading.value, reading.end_ns, encoder);
}

struct thread_context *target_context(struct target *target)
{
    return &target->context;
}

struct growth_watch *target_growth(struct target *target)
{
    return &target->rss.watch;
}

bool target_may_have_spans(struct target *target)
{
    if (!target->has_mapped_much || target->context.now_ns < target->next_span_search_ns)
        return false;
    target->has_mapped_much = false;
    target->next_span_search_ns = target->context.now_ns + SPAN_SEARCH_INTERVAL_NS;
    return true;
}

bool target_refresh_program(struct target *target)
{
    struct task_finder *finder = &target->context.tasks;
    bool has_changed = finder->has_changed_process_info;
    if (finder->is_process_info_stale)
        has_changed |= program_refresh(target->program);
    finder->is_process_info_stale = finder->has_changed_process_info = false;
    return has_changed;
}
pid_t target_translate_tid(const struct target *target, pid_t inner)
{
    return tids_translate(&target->table.tids, inner);
}

struct exit_report *target_draft_exit_report(const struct target *target, int64_t machine_kills)
{
    return exit_report_create(&target->rss, &target->table.threads, &target->context,
                              machine_kills);
}

static void share_tasks(struct target *target)
{
    const struct target *parent = target->program->parent ? target->program->parent->target : NULL;
    task_inheritance_update(&target->inheritance, &target->context, &target->table.threads,
                            parent ? task_inheritance_offer(&parent->inheritance, &parent->context)
                                   : NULL);
}

static void find_peers(struct target *target)
{
    struct thread_context *context = &target->context;
    if (wait_names_is_due(&context->waits, &context->recorder->peer_search, context->now_ns)) {
        context->waits.is_socket_unknown = context->waits.is_pipe_unknown = false;
        array_each(thread, &target->table.threads)
            thread_find_peer(*thread, context);
    }
    buffer_fini(&context->waits.sockets);
}
// Memory changes only when something runs, or when the kernel takes pages away.
static void poll_memory(struct target *target)
{
    struct memory_attribution *rss = &target->rss;
    int64_t now_ns = target->context.now_ns, mapped_bytes = rss->mapped_bytes;
    if (!thread_table_has_run_since(&target->table, rss->polled_ns) &&
        now_ns - rss->polled_ns < IDLE_POLL_INTERVAL_NS)
        return;
    memory_attribution_poll(rss, &target->context, &target->table.watched, &target->table.threads);
    target->has_mapped_much |= rss->mapped_bytes - mapped_bytes > (int64_t)SPAN_LANE_SIZE / 2;
}

void target_settle(struct target *target)
{
    array_each(thread, &target->table.watched)
        native_sampler_settle(*thread, &target->context);
}

bool target_is_active(const struct target *target)
{
    return target->context.now_ns - target->table.ran_ns < ACTIVITY_NS;
}

bool target_is_training(const struct target *target)
{
    array_each(thread, &target->table.threads)
        if ((*thread)->trainer)
            return true;
    return false;
}

// Alone, it rests only to keep up, and those ticks count as late.
static enum target_outcome rest(struct target *target, int64_t now_ns, struct allowance allowance)
{
    double rate = pacing_take_lowered_rate(&target->pacing, now_ns);
    if (rate > 0 && allowance.has_neighbours && !target->has_told_of_pacing) {
        target->has_told_of_pacing = true;
        attachments_notice(&target->context.recorder->attachments,
                           "samples pid %d only about %.2g times a second, so that the others keep "
                           "their rate: a read of it takes %.1f ms",
                           target->program->pid, rate,
                           (double)target->pacing.last_read_ns / MILLISECOND);
    }
    return allowance.has_neighbours ? TARGET_SAMPLED : TARGET_LATE;
}

enum target_outcome target_sample(struct target *target, int64_t now_ns, struct allowance allowance)
{
    struct thread_context *context = &target->context;
    if (pacing_must_rest(&target->pacing, now_ns))
        return rest(target, now_ns, allowance);
    context->last_tick_ns = context->now_ns;
    context->now_ns = now_ns;
    context->is_cpu_pending = false;
    if (!context->python && !context->unwinder) {
        poll_memory(target);
        return TARGET_SAMPLED; // for its counters alone
    }
    pacing_begin_read(&target->pacing, context->recorder->clock, now_ns);
    code_cache_advance(&context->codes, now_ns);
    wait_names_renew_if_due(&context->waits, now_ns);
    // The role decides which task a stack stands for, and may be learnt after a thread has blocked.
    if (target->role != target->program->info.role)
        thread_table_forget_stacks(&target->table);
    target->role = target->program->info.role;
    share_tasks(target);

    enum target_outcome outcome = thread_table_sample(&target->table, allowance.tick_ns);
    if (outcome == TARGET_UNREADABLE)
        return outcome;
    share_tasks(target);
    find_peers(target);
    stall_watch_look(&target->stalls, &target->table.threads, context);
    poll_memory(target);
    if (thread_table_has_run_since(&target->table, now_ns)) {
        struct asyncio_source source = thread_context_asyncio(context);
        asyncio_runs_update(&context->asyncio_runs, &source);
    }
    if (target->attribution)
        gpu_attribution_note(target->attribution, &target->table.threads, now_ns);

    pacing_end_read(&target->pacing, context->recorder->clock, allowance);
    if (context->recorder->source_mode != SOURCE_NONE)
        sources_capture(&context->recorder->captured, &context->files, target->program,
                        context->recorder->clock, context->recorder->source_mode,
                        &context->recorder->attachments);
    return outcome;
}
