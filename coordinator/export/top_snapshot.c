#include "export/top_snapshot.h"

#include "export/steps.h"
#include "export/summary.h"
#include "findings/line_sums.h"
#include "findings/tally.h"
#include "model/role.h"
#include "query/scan.h"

#define WINDOW_NS (3 * SECOND) // of which up to the last second has yet to arrive
#define STEPS_WINDOW_NS MINUTE
#define MAX_PROCESSES 500
#define MAX_LINES 50

struct recent_work {
    uint32_t process;
    double running, waiting_for_gil; // seconds
    struct line_sums lines;
    uint32_t task; // the last
    int64_t task_end_ns, end_ns, kib;
    double gpu_use;
    int64_t gpu_kib;
};

struct top_snapshot {
    struct profile *profile;
    ARRAY(struct recent_work) processes;
    struct line_sums lines;
    bool is_training;
};

static struct recent_work *find_recent_work(struct top_snapshot *snapshot, uint32_t process)
{
    array_extend_to(&snapshot->processes, process);
    snapshot->processes.items[process].process = process;
    return &snapshot->processes.items[process];
}

static void add_row(struct top_snapshot *snapshot, const struct aggregate *sums, size_t row)
{
    const uint32_t *key = aggregate_key(sums, row) + AFTER_TALLY_LABELS;
    struct recent_work *work = find_recent_work(snapshot, key[0]);
    struct tally tally = tally_of(sums, row);
    struct line_part part = {tally.site, tally.group, tally.seconds};
    bool is_own = code_sites_get(&snapshot->profile->sites, tally.site).is_own;
    int64_t end_ns = aggregate_time(sums, row).end_ns;
    snapshot->is_training |= code_sites_get(&snapshot->profile->sites, tally.site).phase;
    work->end_ns = MAX(work->end_ns, end_ns);
    work->running += state_is_running(tally.state) ? tally.seconds : 0;
    work->waiting_for_gil += tally.state == STATE_GIL_WAIT && is_own ? tally.seconds : 0;
    if (tally.role == THREAD_ROLE_TASK && end_ns >= work->task_end_ns) {
        work->task = key[1];
        work->task_end_ns = end_ns;
    }
    if (state_is_running(tally.state) && is_own)
        line_sums_add(&snapshot->lines, part);
    if (tally.role == THREAD_ROLE_TASK ||
        (is_own && (tally.role == THREAD_ROLE_MAIN || state_is_running(tally.state))))
        line_sums_add(&work->lines, part);
}

static void add_rss(void *context, uint32_t process, struct time_range time, struct rss rss)
{
    (void)time;
    find_recent_work(context, process)->kib = rss_total_kib(rss);
}

static void add_line(const struct dictionary *dictionary, struct top_line top, cJSON *object)
{
    struct frame frame = dictionary_frame(dictionary, top.site.frame);
    cJSON_AddStringToObject(object, "function", dictionary_string(dictionary, frame.function));
    cJSON_AddStringToObject(object, "file", dictionary_string(dictionary, frame.file));
    cJSON_AddNumberToObject(object, "line", top.site.is_own ? frame.line : 0);
}

static bool has_task(const struct recent_work *work)
{
    return work->task && work->task_end_ns + SEAM_NS >= work->end_ns;
}

static int by_busyness(const void *a, const void *b)
{
    const struct recent_work *first = a, *second = b;
    int order = COMPARE(has_task(second), has_task(first));
    order = order ? order : COMPARE(second->running, first->running);
    return order ? order : COMPARE(first->process, second->process);
}

static void describe_process(struct top_snapshot *snapshot, const struct recent_work *work,
                             const struct coverage *coverage, cJSON *object)
{
    const struct profile *profile = snapshot->profile;
    const struct profile_process *process = &profile->processes.items[work->process];
    double seconds = seconds_from_ns(MAX(coverage->nodes[process->node].covered_ns, 1));
    cJSON_AddStringToObject(object, "node", profile->nodes.items[process->node].name);
    cJSON_AddNumberToObject(object, "pid", process->row.pid);
    cJSON_AddStringToObject(object, "role", role_name(process->row.role));
    cJSON_AddNumberToObject(object, "running", work->running / seconds);
    cJSON_AddNumberToObject(object, "gil_wait", work->waiting_for_gil / seconds);
    json_add_memory(object, "memory_bytes", work->kib);
    if (work->gpu_kib) {
        cJSON_AddNumberToObject(object, "gpu_use", work->gpu_use);
        json_add_memory(object, "gpu_memory_bytes", work->gpu_kib);
    }
    if (has_task(work))
        cJSON_AddStringToObject(object, "task",
                                dictionary_string(&profile->dictionary, work->task));
    struct top_line top = line_sums_top(&work->lines, &snapshot->profile->sites);
    if (top.amount > 0)
        add_line(&profile->dictionary, top, object);
}

struct node_figures {
    size_t processes, with_task;
    double sums[GAUGE_COUNT], limits[GAUGE_COUNT], counts[GAUGE_COUNT];
};

static void sum_up(struct top_snapshot *snapshot, struct node_figures nodes[])
{
    const struct profile *profile = snapshot->profile;
    array_each(sum, &profile->counters) {
        double factor = gauge_style(sum->gauge)->scale;
        if (sum->process == WHOLE_NODE) {
            nodes[sum->node].sums[sum->gauge] += (double)sum->mean * factor;
            nodes[sum->node].limits[sum->gauge] += (double)sum->limit * factor;
            nodes[sum->node].counts[sum->gauge]++;
        } else if (sum->gauge == WIRE__GAUGE__GPU_USE) {
            find_recent_work(snapshot, sum->process)->gpu_use += (double)sum->mean * factor;
        } else if (sum->gauge == WIRE__GAUGE__GPU_MEMORY) {
            find_recent_work(snapshot, sum->process)->gpu_kib += sum->mean;
        }
    }
    // One that has ended, or is paused, is doing nothing now.
    ARRAY(int64_t) ends = {0};
    array_extend_to(&ends, profile->nodes.count);
    array_each(work, &snapshot->processes) {
        int64_t *end_ns = &ends.items[profile->processes.items[work->process].node];
        *end_ns = MAX(*end_ns, work->end_ns);
    }
    array_each(work, &snapshot->processes) {
        uint32_t node = profile->processes.items[work->process].node;
        work->end_ns = work->end_ns + SEAM_NS >= ends.items[node] ? work->end_ns : 0;
        nodes[node].processes += work->end_ns > 0;
        nodes[node].with_task += work->end_ns > 0 && has_task(work);
    }
    array_fini(&ends);
}

static void describe_node(const struct node_row *node, const struct node_figures *figures,
                          cJSON *object)
{
    static const struct {
        Wire__Gauge gauge;
        const char *field, *limit;
    } fields[] = {{WIRE__GAUGE__CPU, "cpu", "cores"},
                  {WIRE__GAUGE__MEMORY, "memory_bytes", "memory_limit_bytes"},
                  {WIRE__GAUGE__GPU_MEMORY, "gpu_memory_bytes", "gpu_memory_limit_bytes"}};
    cJSON_AddStringToObject(object, "name", node->name);
    cJSON_AddStringToObject(object, "state",
                            !node->is_connected ? node->is_flushed ? "left" : "lost"
                            : !node->is_sampled ? "standby"
                            : node->is_paused   ? "paused"
                                                : "sampled");
    cJSON_AddNumberToObject(object, "processes", (double)figures->processes);
    cJSON_AddNumberToObject(object, "with_task", (double)figures->with_task);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (figures->counts[fields[i].gauge] > 0) {
            cJSON_AddNumberToObject(object, fields[i].field, figures->sums[fields[i].gauge]);
            cJSON_AddNumberToObject(object, fields[i].limit, figures->limits[fields[i].gauge]);
        }
    }
    if (figures->counts[WIRE__GAUGE__GPU_USE] > 0)
        cJSON_AddNumberToObject(object, "gpu_use",
                                figures->sums[WIRE__GAUGE__GPU_USE] /
                                    figures->counts[WIRE__GAUGE__GPU_USE]);
}

// A step may be longer than the few seconds that the rest is of.
static void add_ranks(const struct profile *recent, cJSON *array)
{
    struct selection selection = recent->selection;
    selection.from_ns = MAX(recent->run.length_ns - STEPS_WINDOW_NS, 0);
    struct profile profile;
    struct steps steps = {0};
    if (profile_init_beside(&profile, recent, selection, &(struct error){0}))
        steps_init(&steps, &profile);
    for (size_t i = 0; i < MIN(steps.ranks.count, MAX_PROCESSES); i++) {
        const struct rank_steps *rank = &steps.ranks.items[i];
        const struct step *last = array_last(&rank->steps);
        cJSON *object = json_add_object(array);
        json_add_rank(object, &steps, rank);
        cJSON_AddNumberToObject(object, "last_step", (double)(last->number + last->count - 1));
        cJSON_AddNumberToObject(object, "seconds_since",
                                seconds_from_ns(MAX(recent->run.length_ns - last->time.end_ns, 0)));
        cJSON_AddNumberToObject(object, "median_seconds", rank->median_seconds);
        cJSON_AddNumberToObject(object, "p99_seconds", rank->p99_seconds);
    }
    steps_fini(&steps);
    profile_fini(&profile);
}

static cJSON *describe(struct top_snapshot *snapshot)
{
    const struct profile *profile = snapshot->profile;
    struct node_figures *figures = allocate(profile->nodes.count, sizeof *figures);
    struct coverage coverage;
    coverage_init(&coverage, profile);
    sum_up(snapshot, figures);

    cJSON *json = cJSON_CreateObject();
    summary_describe_run(profile, json);
    cJSON_AddArrayToObject(json, "findings"); // for the hangs that the coordinator knows of
    cJSON *ranks = cJSON_AddArrayToObject(json, "ranks");
    if (snapshot->is_training)
        add_ranks(profile, ranks);
    cJSON *nodes = cJSON_AddArrayToObject(json, "nodes");
    for (size_t i = 0; i < profile->nodes.count; i++)
        if (profile_selects_node(profile, &profile->nodes.items[i]))
            describe_node(&profile->nodes.items[i], &figures[i], json_add_object(nodes));
    cJSON *processes = cJSON_AddArrayToObject(json, "processes");
    size_t count = 0;
    array_sort(&snapshot->processes, by_busyness);
    array_each(work, &snapshot->processes)
        if (work->end_ns && count++ < MAX_PROCESSES)
            describe_process(snapshot, work, &coverage, json_add_object(processes));

    struct top_line tops[MAX_LINES];
    cJSON *lines = cJSON_AddArrayToObject(json, "lines");
    count = line_sums_rank(&snapshot->lines, &snapshot->profile->sites, MAX_LINES, tops);
    for (size_t i = 0; i < count; i++) {
        cJSON *line = json_add_object(lines);
        add_line(&profile->dictionary, tops[i], line);
        cJSON_AddNumberToObject(line, "share", tops[i].amount / snapshot->lines.sum);
        if (tops[i].group)
            cJSON_AddStringToObject(line, "task",
                                    dictionary_string(&profile->dictionary, tops[i].group));
    }
    coverage_fini(&coverage);
    free(figures);
    return json;
}

cJSON *top_snapshot_create(struct profile *profile, struct error *error)
{
    struct top_snapshot snapshot = {.profile = profile};
    profile->selection.from_ns = MAX(profile->run.length_ns - WINDOW_NS, 0);
    struct aggregate sums;
    query_run(profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS, BY_PROCESS, BY_TASK},
                              TIME_FIELDS | FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++)
        add_row(&snapshot, &sums, row);
    aggregate_fini(&sums);
    profile_scan(profile, &(struct scan){.context = &snapshot, .rss = add_rss});
    profile_load_totals(profile);
    cJSON *json = profile_check(profile, error) ? describe(&snapshot) : NULL;
    array_each(work, &snapshot.processes)
        line_sums_fini(&work->lines);
    array_fini(&snapshot.processes);
    line_sums_fini(&snapshot.lines);
    return json;
}
