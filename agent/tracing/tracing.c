#include "tracing/tracing.h"

#include "common/text.h"
#include "frameworks/process_facts.h"
#include "model/role.h"
#include "os/as_target.h"
#include "sampling/target.h"
#include "trace/torch_trace.h"
#include "tracing/kineto.h"

#include <inttypes.h>
#include <unistd.h>

#define ASKING_PATIENCE_NS (12 * SECOND) // in which a process asks twice
#define BRIEF_PATIENCE_NS (6 * SECOND)   // for one that could only have set the variable itself
#define FILE_INTERVAL_NS (200 * MILLISECOND)
#define SHARE_OF_A_TICK 4 // reading takes a quarter
#define MAX_TIMEOUT_NS (2 * HOUR)

struct subject {
    pid_t pid, inner_pid;
    uint64_t start_ticks;
    bool has_variable;
    enum {
        UNASKED,
        TRACING,
        READING,
        FINISHED,
    } stage;
    struct torch_trace *trace;
};

struct tracing {
    struct sampler *sampler;
    int fd;
    ARRAY(struct subject) subjects;
    struct buffer settings;
    char stem[64]; // of the files, to which Kineto adds the pid
    int64_t started_ns, timeout_ns, next_file_search_ns;

    Wire__TraceReport report;
    text_list problems;
    struct arena texts;
};

static bool is_chosen(const struct program *program, const Wire__TraceOrder *order)
{
    struct label rank;
    bool has_rank = role_can_have_a_rank(program->info.role) &&
                    labels_find_rank(program->info.labels.text, &rank);
    bool is_named = !order->n_pids, has_wanted_rank = !order->n_ranks;
    for (size_t i = 0; i < order->n_pids; i++)
        is_named |= order->pids[i] == (uint32_t)program->pid;
    for (size_t i = 0; i < order->n_ranks; i++)
        has_wanted_rank |= text_matches(order->ranks[i], has_rank ? rank.value : RANK_WHEN_ALONE);
    return is_named && has_wanted_rank && (order->n_pids || target_is_training(program->target));
}

static bool has_variable(const struct program *program)
{
    struct process_facts facts;
    process_facts_init(&facts, program->pid, NULL);
    bool has = process_facts_variable(&facts, "KINETO_USE_DAEMON");
    process_facts_fini(&facts);
    return has;
}

struct tracing *tracing_create(struct sampler *sampler, const Wire__TraceOrder *order)
{
    struct tracing *tracing = NEW(struct tracing);
    *tracing = (struct tracing){sampler, -1, .started_ns = clock_now_ns(sampler->clock),
                                CLAMP(order->timeout_ns, 0, MAX_TIMEOUT_NS),
                                .report = WIRE__TRACE_REPORT__INIT};
    tracing->report.id = order->id;
    array_each(each, &sampler->discovery.programs)
        if ((*each)->target && is_chosen(*each, order))
            array_push(&tracing->subjects, (struct subject){(*each)->pid, 0, (*each)->start_ticks,
                                                            .has_variable = has_variable(*each)});
    struct error error;
    if (tracing->subjects.count && !kineto_listen(&tracing->fd, &error)) {
        array_push(&tracing->problems, arena_text(&tracing->texts, error.text));
        tracing->subjects.count = 0;
    }
    snprintf(tracing->stem, sizeof tracing->stem, "/tmp/profcoord-trace-%016" PRIx64, order->id);
    buffer_format(&tracing->settings, "ACTIVITIES_LOG_FILE=%s.json\n", tracing->stem);
    if (order->steps)
        buffer_format(&tracing->settings,
                      "PROFILE_START_ITERATION=0\nPROFILE_START_ITERATION_ROUNDUP=1\n"
                      "ACTIVITIES_WARMUP_ITERATIONS=1\nACTIVITIES_ITERATIONS=%u\n",
                      order->steps);
    else
        buffer_format(&tracing->settings,
                      "ACTIVITIES_WARMUP_PERIOD_SECS=1\nACTIVITIES_DURATION_MSECS=%" PRId64 "\n",
                      order->duration_ns / MILLISECOND);
    return tracing;
}

void tracing_destroy(struct tracing *tracing)
{
    if (!tracing)
        return;
    if (tracing->fd >= 0)
        close(tracing->fd);
    array_each(subject, &tracing->subjects)
        torch_trace_destroy(subject->trace);
    array_fini(&tracing->subjects);
    array_fini(&tracing->problems);
    buffer_fini(&tracing->settings);
    arena_fini(&tracing->texts);
    free(tracing);
}

int tracing_socket(const struct tracing *tracing)
{
    return tracing->fd;
}

static const char *give_order(void *context, pid_t pid, pid_t inner_pid)
{
    struct tracing *tracing = context;
    array_each(subject, &tracing->subjects) {
        if (subject->pid == pid && subject->stage == UNASKED) {
            subject->stage = TRACING;
            subject->inner_pid = inner_pid;
            return buffer_text(&tracing->settings);
        }
    }
    return "";
}

void tracing_answer(struct tracing *tracing)
{
    kineto_answer(tracing->fd, give_order, tracing);
}

static void give_up(struct tracing *tracing, struct subject *subject, const char *reason)
{
    array_push(&tracing->problems,
               arena_format(&tracing->texts, "pid %d %s", subject->pid, reason));
    subject->stage = FINISHED;
}

// Kineto gives the file its name once it is whole.
static void look_for_file(const struct tracing *tracing, struct subject *subject)
{
    char path[sizeof tracing->stem + 32];
    snprintf(path, sizeof path, "%s_%d.json", tracing->stem, subject->inner_pid);
    struct as_target as_target;
    int fd =
        as_target_enter(&as_target, subject->pid) ? open_as_target(&as_target, path, ".json") : -1;
    if (fd >= 0) {
        unlinkat(as_target.root_fd, path + 1, 0);
        subject->trace = torch_trace_create(fd);
        subject->stage = READING;
    }
    as_target_leave(&as_target);
}

static void read_some(struct tracing *tracing, struct subject *subject, struct target *target,
                      int64_t until_ns)
{
    struct recorder *recorder = &tracing->sampler->recorder;
    struct error error;
    while (subject->stage == READING && clock_now_ns(recorder->clock) < until_ns &&
           !recorder_is_batch_large(recorder)) {
        struct event event;
        enum trace_status status = torch_trace_read(subject->trace, &event, &error);
        if (status == TRACE_EVENT && event.start_ns >= recorder->real_offset_ns) {
            pid_t tid = event.kind < WIRE__EVENT_KIND__KERNEL
                            ? target_translate_tid(target, (pid_t)event.tid)
                            : 0;
            event.tid = tid ? (uint32_t)tid : event.tid;
            event.process = target_context(target)->process_row;
            event.start_ns -= recorder->real_offset_ns;
            event.end_ns -= recorder->real_offset_ns;
            encoder_add_event(&recorder->encoder, &event);
            recorder->tally.events++;
        } else if (status == TRACE_SURVEYED) {
            attachments_notice(&recorder->attachments, TRACE_NOTICE);
        } else if (status == TRACE_ENDED) {
            subject->stage = FINISHED;
            tracing->report.traced++;
        } else if (status == TRACE_FAILED) {
            give_up(
                tracing, subject,
                arena_format(&tracing->texts, "wrote a trace that cannot be used: %s", error.text));
        }
    }
}

static struct target *find_target(const struct tracing *tracing, const struct subject *subject)
{
    const struct process *process =
        map_get_pointer(&tracing->sampler->discovery.by_pid, subject->pid);
    const struct program *program = process ? process->program : NULL;
    return program && program->start_ticks == subject->start_ticks ? program->target : NULL;
}

static void check_patience(struct tracing *tracing, struct subject *subject, int64_t waited_ns)
{
    if (subject->stage == UNASKED && !subject->has_variable && waited_ns > BRIEF_PATIENCE_NS)
        give_up(tracing, subject,
                "was started without KINETO_USE_DAEMON=1; put that in the job's environment");
    else if (subject->stage == UNASKED && waited_ns > ASKING_PATIENCE_NS)
        give_up(tracing, subject,
                "does not ask for orders; it must have imported torch, share the agent's network "
                "namespace, and have no KINETO_IPC_SOCKET_DIR");
    else if (subject->stage != FINISHED && waited_ns > tracing->timeout_ns)
        give_up(
            tracing, subject,
            "has not finished its trace in time; if it makes no optimizer steps, use --duration");
}

Wire__TraceReport *tracing_run(struct tracing *tracing)
{
    struct sampler *sampler = tracing->sampler;
    int64_t now_ns = clock_now_ns(sampler->clock), cpu_ns = clock_cpu_ns(sampler->clock);
    bool searches = now_ns >= tracing->next_file_search_ns, has_finished = true;
    tracing->next_file_search_ns =
        searches ? now_ns + FILE_INTERVAL_NS : tracing->next_file_search_ns;
    array_each(subject, &tracing->subjects) {
        struct target *target = find_target(tracing, subject);
        if (!target && subject->stage != FINISHED)
            give_up(tracing, subject, "has ended, or is no longer sampled");
        if (subject->stage == TRACING && searches)
            look_for_file(tracing, subject);
        read_some(tracing, subject, target,
                  now_ns + sampler->recorder.encoder.period_ns / SHARE_OF_A_TICK);
        check_patience(tracing, subject, now_ns - tracing->started_ns);
        has_finished &= subject->stage == FINISHED;
    }
    sampler->exempt_cpu_ns += clock_cpu_ns(sampler->clock) - cpu_ns;
    tracing->report.problems = (char **)tracing->problems.items;
    tracing->report.n_problems = tracing->problems.count;
    return has_finished ? &tracing->report : NULL;
}
