#include "ctl/ranking.h"

#include "common/file.h"
#include "ctl/reader.h"
#include "ctl/table.h"
#include "export/summary.h"
#include "rules/paths.h"

#include <ctype.h>

static const struct {
    const char *heading, *words;
    unsigned states;
} state_columns[] = {
    {"PYTHON", "in Python", STATE_BIT(STATE_PYTHON)},
    {"NATIVE", "in native code", STATE_BIT(STATE_NATIVE)},
    {"GIL-WAIT", "waiting for the GIL", STATE_BIT(STATE_GIL_WAIT)},
    {"BLOCKED", "blocked", BLOCKED_STATES},
};

static void add_seconds(struct table *table, double time_ns)
{
    if (time_ns > 0)
        table_add_cell(table, "%.*f", time_ns < 5 * MILLISECOND ? 3 : 2, time_ns / SECOND);
    else
        table_add_cell(table, "-");
}

static void add_mebibytes(struct table *table, double kib)
{
    if (kib > 0)
        table_add_cell(table, "%.1f", kib / KIB);
    else
        table_add_cell(table, "-");
}

static void add_task_figures(struct table *table, const struct task_stats *tasks)
{
    table_add_cell(table, tasks->count ? "%zu" : "-", tasks->count);
    add_seconds(table, tasks->median_ns);
    add_seconds(table, tasks->p99_ns);
    add_seconds(table, tasks->longest_ns);
}

// A table of functions has a row for it.
static bool shows_collection(const struct ranking *ranking)
{
    return ranking->has_cpu && ranking->sums[METRIC_GC] > 0;
}

static void add_times(struct table *table, const struct ranking *ranking, const struct ranked *row)
{
    table_add_cell(table, "%.1f%%",
                   100 * row->self[METRIC_TIME] / MAX(ranking->sums[METRIC_TIME], 1));
    add_seconds(table, row->self[METRIC_TIME]);
    if (ranking->has_totals)
        add_seconds(table, row->total[METRIC_TIME]);
    for (size_t i = 0; i < COUNT_OF(state_columns); i++)
        add_seconds(table, sum_states(row->by_state_ns, state_columns[i].states));
    if (ranking->has_cpu)
        add_seconds(table, row->cpu_ns);
    if (ranking->has_starvation)
        add_seconds(table, row->starved_ns);
    if (shows_collection(ranking))
        add_seconds(table, row->self[METRIC_GC]);
    if (ranking->sums[METRIC_GPU])
        add_seconds(table, row->self[METRIC_GPU]);
    add_mebibytes(table, row->self[METRIC_MEMORY]);
}

static void add_amounts(struct table *table, const struct ranking *ranking,
                        const struct ranked *row)
{
    enum metric metric = ranking->metric;
    void (*add)(struct table *, double) =
        metric_specs[metric].is_memory ? add_mebibytes : add_seconds;
    table_add_cell(table, "%.1f%%", 100 * row->self[metric] / MAX(ranking->sums[metric], 1));
    add(table, row->self[metric]);
    if (ranking->has_totals)
        add(table, row->total[metric]);
    if (metric == METRIC_GPU)
        add_mebibytes(table, (double)row->gpu_kib);
    if (metric == METRIC_MEMORY && ranking->by == RANK_PROCESS) {
        add_mebibytes(table, (double)row->peak.private_kib);
        add_mebibytes(table, (double)row->peak.shared_kib);
        add_mebibytes(table, (double)row->peak.limit_kib);
    }
}

static void add_name(struct table *table, const struct ranked *row)
{
    if (!row->file)
        table_add_cell(table, "%s", row->name);
    else if (!row->line)
        table_add_cell(table, "%s (%s)", row->name,
                       row->is_native ? path_basename(row->file) : path_shorten(row->file));
    else
        table_add_cell(table, "%s (%s:%u)", row->name, path_shorten(row->file), row->line);
}

static bool has_suspensions(const struct ranking *ranking)
{
    array_each(row, &ranking->rows)
        if (row->tasks.suspended_ns)
            return true;
    return false;
}

static void add_columns(struct table *table, const struct ranking *ranking, enum rank_by by,
                        const char *heading)
{
    bool is_time = ranking->metric == METRIC_TIME, is_memory = ranking->metric == METRIC_MEMORY;
    table_add_column(table, "SHARE", true);
    table_add_column(table, ranking->has_totals ? "SELF" : is_memory ? "GROWTH" : "TIME", true);
    if (ranking->has_totals)
        table_add_column(table, "TOTAL", true);
    for (size_t i = 0; is_time && i < COUNT_OF(state_columns); i++)
        table_add_column(table, state_columns[i].heading, true);
    if (is_time && ranking->has_cpu)
        table_add_column(table, "CPU", true);
    if (is_time && ranking->has_starvation)
        table_add_column(table, "STARVED", true);
    if (is_time && shows_collection(ranking))
        table_add_column(table, "GC", true);
    if (is_time && ranking->sums[METRIC_GPU])
        table_add_column(table, "~GPU", true);
    if (is_time)
        table_add_column(table, "+MiB", true);
    if (ranking->metric == METRIC_GPU)
        table_add_column(table, "PEAK-MEMORY", true);
    if (is_memory && by == RANK_PROCESS) {
        table_add_column(table, "PEAK-PRIVATE", true);
        table_add_column(table, "PEAK-SHARED", true);
        table_add_column(table, "LIMIT", true);
    }
    static const char *const task_headings[] = {"COUNT", "MEDIAN", "P99", "MAX"};
    for (size_t i = 0; ranking->has_durations && i < COUNT_OF(task_headings); i++)
        table_add_column(table, task_headings[i], true);
    if (by == RANK_TASK)
        table_add_column(table, "PEAK-MiB", true);
    if (has_suspensions(ranking))
        table_add_column(table, "SUSPENDED", true);
    table_add_column(table, heading, false);
}

void ranking_print(const struct ranking *ranking, size_t limit, FILE *stream)
{
    enum rank_by by = ranking->by;
    struct table table = {0};
    char heading[32] = {0};
    const char *name = ranking->label_key ? ranking->label_key : rank_by_names[by];
    for (size_t i = 0; name[i] && i < sizeof heading - 1; i++)
        heading[i] = (char)toupper((unsigned char)name[i]);
    add_columns(&table, ranking, by, heading);
    bool shows_suspensions = has_suspensions(ranking);
    size_t shown = limit ? MIN(limit, ranking->rows.count) : ranking->rows.count;
    for (const struct ranked *row = ranking->rows.items; shown--; row++) {
        if (ranking->metric == METRIC_TIME)
            add_times(&table, ranking, row);
        else
            add_amounts(&table, ranking, row);
        if (ranking->has_durations)
            add_task_figures(&table, &row->tasks);
        if (by == RANK_TASK)
            add_mebibytes(&table, row->tasks.peak_kib);
        if (shows_suspensions)
            add_seconds(&table, row->tasks.suspended_ns);
        add_name(&table, row);
    }
    if (ranking->metric == METRIC_TIME)
        fprintf(stream, "Ranked by %s time, in seconds:\n", name_states(ranking->states));
    else if (ranking->metric == METRIC_GPU)
        fputs("Ranked by GPU time, in seconds, with the process's GPU memory in MiB:\n", stream);
    else if (ranking->metric == METRIC_MEMORY)
        fputs("Ranked by the growth of private memory, freed since or not, in MiB:\n", stream);
    else
        fprintf(stream, "%s, in %s:\n", metric_specs[ranking->metric].title,
                metric_specs[ranking->metric].is_memory ? "MiB" : "seconds");
    table_print(&table, stream);
    if (ranking->sums[METRIC_GPU] && ranking->metric != METRIC_MEMORY)
        fputs("Outside a trace, GPU time is a coarse estimate: it goes to whatever ran while the "
              "GPU was busy.\n",
              stream);
}

void ranking_print_states(const struct ranking *ranking, FILE *stream)
{
    fputs("Threads spent", stream);
    for (size_t i = 0; i < COUNT_OF(state_columns); i++)
        fprintf(stream, "%s %.1f s %s", i ? "," : "",
                sum_states(ranking->by_state_ns, state_columns[i].states) / SECOND,
                state_columns[i].words);
    putc('\n', stream);
}

static void add_states(cJSON *object, const double by_state_ns[STATE_COUNT])
{
    cJSON *states = cJSON_AddObjectToObject(object, "state_seconds");
    for (int state = STATE_ABSENT + 1; state < STATE_COUNT; state++)
        cJSON_AddNumberToObject(states, state_name(state), by_state_ns[state] / SECOND);
}

static void add_metric(cJSON *object, const struct ranked *row, enum metric metric)
{
    const struct metric_spec *spec = &metric_specs[metric];
    for (int is_total = 0; is_total < 2; is_total++) {
        char field[64];
        snprintf(field, sizeof field, "%s_%s_%s", is_total ? "total" : "self", spec->noun,
                 spec->is_memory ? "bytes" : "seconds");
        double amount = (is_total ? row->total : row->self)[metric];
        cJSON_AddNumberToObject(object, field, spec->is_memory ? amount * KIB : amount / SECOND);
    }
}

static cJSON *describe_row(const struct ranking *ranking, const struct ranked *row)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "name", row->name);
    if (row->file)
        cJSON_AddStringToObject(object, "file", row->file);
    if (row->line)
        cJSON_AddNumberToObject(object, "line", row->line);
    if (row->launcher && *row->launcher)
        cJSON_AddStringToObject(object, "launched_from", row->launcher);
    if (row->is_native)
        cJSON_AddTrueToObject(object, "native");
    if (row->node)
        cJSON_AddStringToObject(object, "node", row->node);
    if (row->pid)
        cJSON_AddNumberToObject(object, "pid", row->pid);
    if (row->tid)
        cJSON_AddNumberToObject(object, "tid", row->tid);
    cJSON_AddNumberToObject(object, "self_seconds", row->self[METRIC_TIME] / SECOND);
    cJSON_AddNumberToObject(object, "total_seconds", row->total[METRIC_TIME] / SECOND);
    add_states(object, row->by_state_ns);
    if (ranking->has_starvation || row->cpu_ns)
        cJSON_AddNumberToObject(object, "cpu_seconds", row->cpu_ns / SECOND);
    if (ranking->has_starvation)
        cJSON_AddNumberToObject(object, "starved_seconds", row->starved_ns / SECOND);
    for (enum metric metric = METRIC_TIME + 1; metric < METRIC_COUNT; metric++)
        if (metric != METRIC_GPU || row->total[metric] > 0 || row->gpu_kib ||
            ranking->by >= RANK_OPERATOR)
            add_metric(object, row, metric);
    if (row->total[METRIC_GPU] > 0 || row->gpu_kib)
        json_add_memory(object, "peak_gpu_memory_bytes", row->gpu_kib);
    if (row->tasks.count) {
        cJSON_AddNumberToObject(object, "count", (double)row->tasks.count);
        cJSON_AddNumberToObject(object, "median_seconds", seconds_from_ns(row->tasks.median_ns));
        cJSON_AddNumberToObject(object, "p99_seconds", seconds_from_ns(row->tasks.p99_ns));
        cJSON_AddNumberToObject(object, "max_seconds", seconds_from_ns(row->tasks.longest_ns));
        cJSON_AddNumberToObject(object, "suspended_seconds",
                                seconds_from_ns(row->tasks.suspended_ns));
        json_add_memory(object, "peak_memory_bytes", row->tasks.peak_kib);
        json_add_memory(object, "peak_added_bytes", row->tasks.added_kib);
    }
    if (rss_total_kib(row->peak)) {
        json_add_memory(object, "peak_private_bytes", row->peak.private_kib);
        json_add_memory(object, "peak_shared_bytes", row->peak.shared_kib);
        json_add_memory(object, "memory_limit_bytes", row->peak.limit_kib);
    }
    return object;
}

void ranking_add_json(const struct ranking *ranking, size_t limit, cJSON *report)
{
    char by[160];
    snprintf(by, sizeof by, "%s%s", ranking->label_key ? "label:" : "",
             ranking->label_key ? ranking->label_key : rank_by_names[ranking->by]);
    cJSON_AddStringToObject(report, "by", by);
    cJSON_AddStringToObject(report, "metric", metric_names[ranking->metric]);
    cJSON_AddStringToObject(report, "state", name_states(ranking->states));
    cJSON_AddNumberToObject(report, "seconds", ranking->sums[METRIC_TIME] / SECOND);
    add_states(report, ranking->by_state_ns);
    cJSON *rows = cJSON_AddArrayToObject(report, "rows");
    for (size_t i = 0; i < (limit ? MIN(limit, ranking->rows.count) : ranking->rows.count); i++)
        cJSON_AddItemToArray(rows, describe_row(ranking, &ranking->rows.items[i]));
}
