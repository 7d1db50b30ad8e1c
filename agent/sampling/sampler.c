#include "sampling/sampler.h"

#include "common/text.h"
#include "discovery/selection.h"
#include "os/exit_watch.h"
#include "os/kernel.h"
#include "sampling/exit_report.h"
#include "sampling/target.h"

#include <stdio.h>

#define DISCOVERY_INTERVAL_NS (100 * MILLISECOND)
#define IDLE_DISCOVERY_INTERVAL_NS SECOND
#define MAX_LATENESS_NS SECOND // past this, holding the last samples would be invention
#define MIN_ALLOWANCE_NS MILLISECOND
#define BUDGET_PER_TARGET 0.6
#define MAX_TARGET_SHARE 0.5 // of a core
#define FORK_SEARCH_INTERVAL_NS (2 * MILLISECOND)
#define COUNTERS_INTERVAL_NS (500 * MILLISECOND)
#define OOM_COUNT_INTERVAL_NS (2 * SECOND)

static void drop_target(struct sampler *sampler, struct program *program)
{
    sampler->discovery.version += program->target != NULL;
    target_destroy(program->target);
    program->target = NULL;
}

static void discard_exit_report(struct program *program)
{
    exit_report_destroy(program->report);
    program->report = NULL;
}

static void add_target(struct sampler *sampler, struct program *program)
{
    discard_exit_report(program);
    if (program->exit_watch_fd < 0)
        program->exit_watch_fd = exit_watch_open(program->pid);
    program->target =
        target_create(program, &sampler->recorder, &sampler->reader, &sampler->scratch);
    spans_search(&sampler->spans, program);
    sampler->discovery.version++;
}

static void lose_target(struct sampler *sampler, struct program *program)
{
    program->report = target_draft_exit_report(program->target, sampler->oom_kills[0]);
    drop_target(sampler, program);
}

static void let_go(void *context, struct program *program, bool has_died)
{
    struct sampler *sampler = context;
    spans_release(&sampler->spans, program);
    if (has_died && program->target)
        lose_target(sampler, program);
    if (has_died && program->report)
        exit_report_send(program->report, program, &sampler->recorder);
    drop_target(sampler, program);
    discard_exit_report(program);
    target_lock_release(&program->lock);
}

bool sampler_init(struct sampler *sampler, const struct clock *clock, struct scope scope,
                  struct batch_sink sink, struct error *error)
{
    *sampler = (struct sampler){.clock = clock};
    recorder_init(&sampler->recorder, clock, sink);
    stack_reader_init(&sampler->reader);
    kernel_describe_losses(&sampler->kernel_losses);
    sampler->spans.recorder = &sampler->recorder;
    sampler->recorder.peer_search.discovery = &sampler->discovery;
    return discovery_init(&sampler->discovery, scope, (struct discovery_events){sampler, let_go},
                          clock_now_ns(sampler->clock), error);
}

void sampler_fini(struct sampler *sampler)
{
    discovery_fini(&sampler->discovery);
    stack_reader_fini(&sampler->reader);
    native_scratch_fini(&sampler->scratch);
    node_counters_fini(&sampler->counters);
    gpus_stop(&sampler->gpus);
    recorder_fini(&sampler->recorder);
}

static void settle(struct sampler *sampler)
{
    for (size_t i = 0; sampler->scratch.method && i < sampler->discovery.programs.count; i++)
        if (sampler->discovery.programs.items[i]->target)
            target_settle(sampler->discovery.programs.items[i]->target);
}

static void begin_segment(struct sampler *sampler, int64_t start_ns, int64_t period_ns)
{
    struct encoder previous;
    recorder_flush(&sampler->recorder);
    start_ns = MAX(start_ns, recorder_slot_start_ns(&sampler->recorder));
    recorder_begin_segment(&sampler->recorder, start_ns, period_ns, &previous);
    sampler->recorder.is_slowed = period_ns > sampler->plan->period_ns;
    array_each(program, &sampler->discovery.programs)
        if ((*program)->target)
            target_restate((*program)->target, &previous.dictionary);
    encoder_fini(&previous);
    sampler->next_tick_ns = recorder_tick_ns(&sampler->recorder, 0);
}

static void read_counters(struct sampler *sampler, int64_t now_ns, bool is_last)
{
    struct encoder *encoder = &sampler->recorder.encoder;
    int64_t since_ns = MIN(sampler->counters.read_ns, now_ns - MILLISECOND);
    int64_t missed_ns = discovery_take_missed_ns(&sampler->discovery, is_last);
    if (missed_ns && since_ns)
        encoder_add_reading(
            encoder,
            &(struct reading){WIRE__GAUGE__MISSED_CPU, 0, WHOLE_NODE, EMPTY_STRING, since_ns,
                              now_ns, .value = missed_ns * PER_MILLE / (now_ns - since_ns)});
    // A batch for these alone would be given a slot that has not begun.
    if (is_last && (now_ns - since_ns <= DISCOVERY_INTERVAL_NS || !encoder->slot))
        return;
    sampler->next_counters_ns = now_ns + COUNTERS_INTERVAL_NS;
    node_counters_read(&sampler->counters, now_ns, encoder);
    array_each(program, &sampler->discovery.programs)
        if ((*program)->target)
            target_read_counters((*program)->target, now_ns);
}

static void choose_targets(struct sampler *sampler)
{
    struct discovery *discovery = &sampler->discovery;
    discovery->version +=
        selection_update(discovery->programs.items, discovery->programs.count, sampler->plan);
    array_each(program, &discovery->programs) {
        if (!(*program)->is_chosen)
            drop_target(sampler, *program);
        else if (!(*program)->target)
            add_target(sampler, *program);
    }
}

static void discover(struct sampler *sampler, int64_t now_ns)
{
    struct discovery *discovery = &sampler->discovery;
    discovery_update(discovery, now_ns);
    sampler->next_discovery_ns =
        now_ns + (!sampler->plan                     ? IDLE_DISCOVERY_INTERVAL_NS
                  : now_ns < sampler->eager_until_ns ? MILLISECOND
                                                     : DISCOVERY_INTERVAL_NS);
    if (!sampler->plan)
        return;

    if (now_ns >= sampler->next_oom_count_ns) {
        sampler->oom_kills[0] = sampler->oom_kills[1];
        sampler->oom_kills[1] = machine_oom_kills();
        sampler->next_oom_count_ns = now_ns + OOM_COUNT_INTERVAL_NS;
    }
    if (discovery->version != sampler->stated_version)
        array_each(program, &discovery->programs)
            if ((*program)->target)
                target_restate((*program)->target, &sampler->recorder.encoder.dictionary);
    if (*sampler->kernel_losses.text)
        attachments_notice(&sampler->recorder.attachments, "%s", sampler->kernel_losses.text);
    choose_targets(sampler);
    sampler->stated_version = discovery->version;
    gpus_collect(&sampler->gpus, discovery, &sampler->recorder, now_ns);
    if (now_ns >= sampler->next_counters_ns)
        read_counters(sampler, now_ns, false);
}

// A multiple of the period that was asked for.
static int64_t affordable_period(struct sampler *sampler, int64_t now_ns)
{
    const Wire__Plan *plan = sampler->plan;
    int64_t slowdown = sampler->recorder.encoder.period_ns / plan->period_ns;
    if (plan->cpu_budget > 0 && budget_is_due(&sampler->budget, now_ns)) {
        // Each source file is captured once, whatever the rate.
        int64_t cpu_ns = clock_cpu_ns(sampler->clock) - sampler->recorder.captured.cpu_ns -
                         sampler->exempt_cpu_ns;
        cpu_ns += sampler->scratch.helper ? helper_cpu_ns(sampler->scratch.helper) : 0;
        slowdown = budget_review(&sampler->budget, plan->cpu_budget, slowdown, now_ns, cpu_ns);
    }
    return MIN(slowdown, MAX_PERIOD_NS / plan->period_ns) * plan->period_ns;
}

static struct allowance find_allowance(const struct sampler *sampler)
{
    size_t targets = 0;
    array_each(program, &sampler->discovery.programs)
        targets += (*program)->target != NULL;
    double budget = targets > 1 ? sampler->plan->cpu_budget : 0;
    int64_t tick_ns = MAX(sampler->recorder.encoder.period_ns / 4, MIN_ALLOWANCE_NS);
    return (struct allowance){4 * tick_ns, tick_ns,
                              budget > 0 ? budget * BUDGET_PER_TARGET : MAX_TARGET_SHARE,
                              targets > 1};
}

// A fork that lives for a few ticks would be over by the next discovery.
static void find_forks(struct sampler *sampler, int64_t now_ns)
{
    if (!sampler->has_activity || now_ns < sampler->next_fork_search_ns)
        return;
    sampler->next_fork_search_ns = now_ns + FORK_SEARCH_INTERVAL_NS;
    if (discovery_find_forks(&sampler->discovery, now_ns))
        choose_targets(sampler);
}

// True if every target was sampled in full.
static bool sample_targets(struct sampler *sampler, int64_t now_ns)
{
    struct discovery *discovery = &sampler->discovery;
    struct allowance allowance = find_allowance(sampler);
    sampler->has_activity = false;
    bool is_whole = true;
    // Parents come first, so that a child inherits the task of this tick and not of the last.
    for (size_t i = 0; i < discovery->programs.count; now_ns = clock_now_ns(sampler->clock)) {
        struct program *program = discovery->programs.items[i];
        pid_t pid = program->pid;
        enum target_outcome outcome =
            program->target ? target_sample(program->target, now_ns, allowance) : TARGET_SAMPLED;
        is_whole &= outcome != TARGET_LATE;
        sampler->has_activity |= program->target && target_is_active(program->target);
        if (outcome == TARGET_UNREADABLE) {
            lose_target(sampler, program);
            program->location = PYTHON_STARTING; // so that the discovery finds out why
            discovery_check(discovery, program->pid, now_ns);
        } else if (program->target && target_may_have_spans(program->target)) {
            spans_search(&sampler->spans, program);
        } else if (program->target) {
            discovery->version += target_refresh_program(program->target);
        }
        // A check may have removed it.
        i += i < discovery->programs.count && discovery->programs.items[i]->pid == pid;
    }
    return is_whole;
}

static void end_what_is_full(struct sampler *sampler, int64_t now_ns)
{
    struct recorder *recorder = &sampler->recorder;
    int64_t next_period_ns = affordable_period(sampler, now_ns);
    recorder_prepare_flush(recorder);
    if (next_period_ns != recorder->encoder.period_ns || recorder_is_segment_full(recorder))
        begin_segment(sampler, 0, next_period_ns);
    else if (recorder_is_batch_full(recorder))
        recorder_flush(recorder);
}

static void tend_helper(struct sampler *sampler, int64_t now_ns)
{
    sampler->discovery.helper_pid =
        native_scratch_tend(&sampler->scratch, &sampler->recorder, now_ns);
}

static void tick(struct sampler *sampler, int64_t now_ns)
{
    struct recorder *recorder = &sampler->recorder;
    int64_t period_ns = recorder->encoder.period_ns, lateness_ns = now_ns - sampler->next_tick_ns;
    tend_helper(sampler, now_ns);
    settle(sampler);
    if (lateness_ns > MAX_LATENESS_NS + period_ns) {
        int64_t gap_ns = now_ns - recorder_slot_start_ns(recorder);
        begin_segment(sampler, now_ns, period_ns);
        recorder->tally.gap_ns += gap_ns;
    } else {
        encoder_advance(&recorder->encoder, lateness_ns / period_ns);
        recorder->tally.late_ticks += lateness_ns / period_ns;
    }
    // Native stacks come a tick late, and their batch waits for them.
    if (sampler->scratch.method)
        end_what_is_full(sampler, now_ns);
    find_forks(sampler, now_ns);
    recorder->tally.late_ticks += !sample_targets(sampler, clock_now_ns(sampler->clock));
    spans_collect(&sampler->spans, now_ns);
    encoder_advance(&recorder->encoder, 1);
    if (!sampler->scratch.method)
        end_what_is_full(sampler, now_ns);
    sampler->next_tick_ns = recorder_tick_ns(&sampler->recorder, 0);
}

// A plan can overtake a tick that is overdue, and what is delivered must reach to the present.
static void catch_up(struct sampler *sampler)
{
    int64_t now_ns = clock_now_ns(sampler->clock);
    if (sampler->plan && now_ns >= sampler->next_tick_ns)
        tick(sampler, now_ns);
}

void sampler_start(struct sampler *sampler, const Wire__Plan *plan)
{
    catch_up(sampler);
    int64_t now_ns = clock_now_ns(sampler->clock);
    bool keeps_pace = sampler->plan && plan->period_ns == sampler->plan->period_ns &&
                      (plan->cpu_budget > 0 || !sampler->recorder.is_slowed);
    settle(sampler);
    bool has_new_method = plan->native != sampler->scratch.method;
    if (has_new_method)
        array_each(program, &sampler->discovery.programs)
            drop_target(sampler, *program);
    discovery_admit_all(&sampler->discovery,
                        plan->native && plan->include & ROLE_BIT(WIRE__ROLE__NON_PYTHON));
    if (plan->run != sampler->run)
        recorder_begin_run(&sampler->recorder);
    sampler->run = plan->run;
    if (has_new_method) {
        native_scratch_set_method(&sampler->scratch, plan->native, &sampler->recorder);
        tend_helper(sampler, now_ns);
        now_ns = clock_now_ns(sampler->clock);
    }
    sampler->recorder.source_mode = sampler->keeps_source      ? SOURCE_NONE
                                    : plan->wants_whole_source ? SOURCE_WHOLE
                                    : plan->wants_excerpts     ? SOURCE_EXCERPTS
                                                               : SOURCE_NONE;
    bool is_starting = !sampler->plan;
    if (is_starting) {
        sampler->next_counters_ns = now_ns;
        sampler->spans.since_ns = now_ns;
        sampler->oom_kills[0] = sampler->oom_kills[1] = machine_oom_kills();
    }
    sampler->plan = plan;
    sampler->recorder.segment_ns = plan->segment_ns;
    if (keeps_pace) {
        spans_collect_all(&sampler->spans, now_ns);
        recorder_flush(&sampler->recorder);
    } else {
        begin_segment(sampler, now_ns, plan->period_ns);
        sampler->budget = (struct budget){0};
    }
    if (is_starting && !sampler->ignores_gpus)
        gpus_start(&sampler->gpus, sampler->shares_gpus, &sampler->recorder);
    discover(sampler, now_ns);
    if (is_starting)
        discovery_count_missed(&sampler->discovery, true);
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler->plan)
        return;
    catch_up(sampler);
    settle(sampler);
    sampler_discover(sampler);
    int64_t now_ns = clock_now_ns(sampler->clock);
    gpus_collect(&sampler->gpus, &sampler->discovery, &sampler->recorder, now_ns);
    read_counters(sampler, now_ns, true);
    discovery_count_missed(&sampler->discovery, false);
    array_each(program, &sampler->discovery.programs)
        spans_release(&sampler->spans, *program);
    // Targets record what they have held back as they go.
    array_each(program, &sampler->discovery.programs)
        let_go(sampler, *program, false);
    native_scratch_tell_losses(&sampler->scratch, &sampler->recorder);
    recorder_flush(&sampler->recorder);
    native_scratch_fini(&sampler->scratch);
    sampler->discovery.helper_pid = 0;
    node_counters_fini(&sampler->counters);
    gpus_stop(&sampler->gpus);
    sampler->plan = NULL;
}

void sampler_set_labels(struct sampler *sampler, const char *user_labels)
{
    struct labels *known = &sampler->recorder.user_labels;
    sampler->discovery.version += !text_equal(known->text, user_labels);
    snprintf(known->text, sizeof known->text, "%s", user_labels);
}

void sampler_discover(struct sampler *sampler)
{
    discovery_check_all(&sampler->discovery, clock_now_ns(sampler->clock));
}

void sampler_expect_processes(struct sampler *sampler)
{
    sampler->next_discovery_ns = clock_now_ns(sampler->clock);
    sampler->eager_until_ns = sampler->next_discovery_ns + 3 * DISCOVERY_INTERVAL_NS;
}

int64_t sampler_run(struct sampler *sampler)
{
    int64_t now_ns = clock_now_ns(sampler->clock);
    if (sampler->plan && now_ns >= sampler->next_tick_ns)
        tick(sampler, now_ns);
    if (now_ns >= sampler->next_discovery_ns)
        discover(sampler, now_ns);
    // Discovery shares the wake-up of a tick that comes soon enough: waking up is most of the cost.
    bool can_ride = sampler->next_tick_ns < sampler->next_discovery_ns + DISCOVERY_INTERVAL_NS / 4;
    return sampler->plan && can_ride ? sampler->next_tick_ns : sampler->next_discovery_ns;
}
