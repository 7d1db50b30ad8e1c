#include "ctl/report.h"

#include "common/file.h"
#include "common/text.h"
#include "ctl/commands.h"
#include "ctl/counters.h"
#include "ctl/reader.h"
#include "ctl/table.h"
#include "export/summary.h"

#include <string.h>

#define DEFAULT_ROWS 25
#define DEFAULT_COUNTER_ROWS 8
#define PATH_PARTS 2

struct report_flags {
    struct reader_flags reader;
    int by, metric;
    int64_t top;
    bool json;
};

static const struct {
    const char *heading, *words;
    unsigned states;
} state_columns[] = {
    {"PYTHON", "in Python", STATE_BIT(STATE_PYTHON)},
    {"NATIVE", "in native code", STATE_BIT(STATE_NATIVE)},
    {"GIL-WAIT", "waiting for the GIL", STATE_BIT(STATE_GIL_WAIT)},
    {"BLOCKED", "blocked", BLOCKED_STATES},
};

static const char *name_states(unsigned states)
{
    int choice = 0;
    while (states_of_choice(choice) != states)
        choice++;
    return state_choices[choice];
}

static void add_seconds(struct table *table, int64_t time_ns)
{
    if (time_ns)
        table_add_cell(table, "%.*f", time_ns < 5 * MILLISECOND ? 3 : 2, seconds_from_ns(time_ns));
    else
        table_add_cell(table, "-");
}

static const char *shorten_path(const char *path)
{
    const char *start = path + strlen(path);
    for (int slashes = 0; start > path; start--)
        if (start[-1] == '/' && ++slashes == PATH_PARTS)
            break;
    return start;
}

static void add_times(struct table *table, const struct ranking *ranking, const struct ranked *row,
                      bool has_total)
{
    table_add_cell(table, "%.1f%%",
                   100 * (double)row->self_ns / (double)MAX(ranking->counted_ns, 1));
    add_seconds(table, row->self_ns);
    if (has_total)
        add_seconds(table, row->total_ns);
    for (size_t i = 0; i < COUNT_OF(state_columns); i++)
        add_seconds(table, sum_states(row->by_state_ns, state_columns[i].states));
    if (ranking->has_cpu)
        add_seconds(table, row->cpu_ns);
    if (ranking->has_starvation)
        add_seconds(table, row->starved_ns);
    if (ranking->gpu_ns)
        add_seconds(table, row->self_gpu_ns);
}

static void add_mebibytes(struct table *table, int64_t kib)
{
    if (kib)
        table_add_cell(table, "%.1f", (double)kib / KIB);
    else
        table_add_cell(table, "-");
}

static void add_memory(struct table *table, const struct ranking *ranking, const struct ranked *row,
                       enum rank_by by)
{
    table_add_cell(table, "%.1f%%",
                   100 * (double)row->self_kib / (double)MAX(ranking->growth_kib, 1));
    add_mebibytes(table, row->self_kib);
    if (by <= RANK_LINE)
        add_mebibytes(table, row->total_kib);
    if (by == RANK_PROCESS) {
        add_mebibytes(table, row->peak.private_kib);
        add_mebibytes(table, row->peak.shared_kib);
        add_mebibytes(table, row->peak.limit_kib);
    }
}

static void add_gpu(struct table *table, const struct ranking *ranking, const struct ranked *row,
                    bool has_total)
{
    table_add_cell(table, "%.1f%%",
                   100 * (double)row->self_gpu_ns / (double)MAX(ranking->gpu_ns, 1));
    add_seconds(table, row->self_gpu_ns);
    if (has_total)
        add_seconds(table, row->total_gpu_ns);
    add_mebibytes(table, row->gpu_kib);
}

static void add_name(struct table *table, const struct ranked *row)
{
    if (!row->file)
        table_add_cell(table, "%s", row->name);
    else if (!row->line)
        table_add_cell(table, "%s (%s)", row->name,
                       row->is_native ? path_basename(row->file) : shorten_path(row->file));
    else
        table_add_cell(table, "%s (%s:%u)", row->name, shorten_path(row->file), row->line);
}

static void add_columns(struct table *table, const struct ranking *ranking, enum rank_by by)
{
    static const char *const headings[] = {"FUNCTION", "LINE", "TASK",  "KEY",
                                           "PROCESS",  "NODE", "THREAD"};
    bool is_time = ranking->metric == METRIC_TIME, is_memory = ranking->metric == METRIC_MEMORY;
    table_add_column(table, "SHARE", true);
    table_add_column(table, by <= RANK_LINE ? "SELF" : is_memory ? "GROWTH" : "TIME", true);
    if (by <= RANK_LINE)
        table_add_column(table, "TOTAL", true);
    for (size_t i = 0; is_time && i < COUNT_OF(state_columns); i++)
        table_add_column(table, state_columns[i].heading, true);
    if (is_time && ranking->has_cpu)
        table_add_column(table, "CPU", true);
    if (is_time && ranking->has_starvation)
        table_add_column(table, "STARVED", true);
    if (is_time && ranking->gpu_ns)
        table_add_column(table, "~GPU", true);
    if (ranking->metric == METRIC_GPU)
        table_add_column(table, "PEAK-MEMORY", true);
    if (is_memory && by == RANK_PROCESS) {
        table_add_column(table, "PEAK-PRIVATE", true);
        table_add_column(table, "PEAK-SHARED", true);
        table_add_column(table, "LIMIT", true);
    }
    table_add_column(table, headings[by], false);
}

void report_print_table(const struct ranking *ranking, enum rank_by by, size_t limit, FILE *stream)
{
    struct table table = {0};
    add_columns(&table, ranking, by);
    size_t shown = limit ? MIN(limit, ranking->rows.count) : ranking->rows.count;
    for (const struct ranked *row = ranking->rows.items; shown--; row++) {
        if (ranking->metric == METRIC_TIME)
            add_times(&table, ranking, row, by <= RANK_LINE);
        else if (ranking->metric == METRIC_GPU)
            add_gpu(&table, ranking, row, by <= RANK_LINE);
        else
            add_memory(&table, ranking, row, by);
        add_name(&table, row);
    }
    if (ranking->metric == METRIC_TIME)
        fprintf(stream, "Ranked by %s time, in seconds:\n", name_states(ranking->states));
    else if (ranking->metric == METRIC_GPU)
        fputs("Ranked by GPU time, in seconds, with the process's GPU memory in MiB:\n", stream);
    else
        fputs("Ranked by the growth of private memory, freed since or not, in MiB:\n", stream);
    table_print(&table, stream);
    if (ranking->gpu_ns && ranking->metric != METRIC_MEMORY)
        fputs("GPU time is a coarse estimate: it goes to whatever ran while the GPU was busy.\n",
              stream);
}

static void print_text(const struct profile *profile, const struct ranking *ranking,
                       const struct coverage *coverage, const struct findings *findings,
                       const struct report_flags *flags)
{
    struct buffer covers = {0};
    coverage_describe(coverage, profile, &covers);
    size_t processes = profile->processes.count, threads = profile->threads.count;
    printf("%.1f s at %.5g Hz%s: %zu process%s, %zu thread%s\n%sThreads spent",
           seconds_from_ns(profile->run.length_ns),
           1 / seconds_from_ns(profile->run.nominal_period_ns),
           profile->run.is_finished ? "" : ", unfinished", processes, processes == 1 ? "" : "es",
           threads, text_plural(threads), buffer_text(&covers));
    buffer_fini(&covers);
    for (size_t i = 0; i < COUNT_OF(state_columns); i++)
        printf("%s %.1f s %s", i ? "," : "",
               seconds_from_ns(sum_states(ranking->by_state_ns, state_columns[i].states)),
               state_columns[i].words);
    puts("\n");
    array_each(finding, &findings->list)
        printf("! %s\n%s", finding->message, finding == array_last(&findings->list) ? "\n" : "");
    size_t limit = flags->top < 0 ? DEFAULT_ROWS : (size_t)flags->top;
    if (ranking->rows.count)
        report_print_table(ranking, flags->by, limit, stdout);
    else if (flags->metric == METRIC_MEMORY && threads)
        puts("No memory grew.");
    else if (flags->metric == METRIC_GPU && threads)
        puts("No sampled process was seen to use a GPU.");
    if (limit && ranking->rows.count > limit)
        printf("... and %zu more; --top 0 shows all\n", ranking->rows.count - limit);
    counters_print(profile, flags->by,
                   flags->top < 0 && flags->by < RANK_PROCESS ? DEFAULT_COUNTER_ROWS : limit);
}

static void add_states(cJSON *object, const int64_t by_state_ns[STATE_COUNT])
{
    cJSON *states = cJSON_AddObjectToObject(object, "state_seconds");
    for (int state = STATE_ABSENT + 1; state < STATE_COUNT; state++)
        cJSON_AddNumberToObject(states, state_name(state), seconds_from_ns(by_state_ns[state]));
}

static cJSON *describe_row(const struct ranking *ranking, const struct ranked *row)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "name", row->name);
    if (row->file)
        cJSON_AddStringToObject(object, "file", row->file);
    if (row->line)
        cJSON_AddNumberToObject(object, "line", row->line);
    if (row->is_native)
        cJSON_AddTrueToObject(object, "native");
    if (row->node)
        cJSON_AddStringToObject(object, "node", row->node);
    if (row->pid)
        cJSON_AddNumberToObject(object, "pid", row->pid);
    if (row->tid)
        cJSON_AddNumberToObject(object, "tid", row->tid);
    cJSON_AddNumberToObject(object, "self_seconds", seconds_from_ns(row->self_ns));
    cJSON_AddNumberToObject(object, "total_seconds", seconds_from_ns(row->total_ns));
    add_states(object, row->by_state_ns);
    if (ranking->has_starvation || row->cpu_ns)
        cJSON_AddNumberToObject(object, "cpu_seconds", seconds_from_ns(row->cpu_ns));
    if (ranking->has_starvation)
        cJSON_AddNumberToObject(object, "starved_seconds", seconds_from_ns(row->starved_ns));
    cJSON_AddNumberToObject(object, "self_growth_bytes", (double)row->self_kib * KIB);
    cJSON_AddNumberToObject(object, "total_growth_bytes", (double)row->total_kib * KIB);
    if (row->total_gpu_ns || row->gpu_kib) {
        cJSON_AddNumberToObject(object, "self_gpu_seconds", seconds_from_ns(row->self_gpu_ns));
        cJSON_AddNumberToObject(object, "total_gpu_seconds", seconds_from_ns(row->total_gpu_ns));
        json_add_memory(object, "peak_gpu_memory_bytes", row->gpu_kib);
    }
    if (residency_total_kib(row->peak)) {
        json_add_memory(object, "peak_private_bytes", row->peak.private_kib);
        json_add_memory(object, "peak_shared_bytes", row->peak.shared_kib);
        json_add_memory(object, "memory_limit_bytes", row->peak.limit_kib);
    }
    return object;
}

static void add_coverage(const struct profile *profile, const struct coverage *coverage,
                         cJSON *array)
{
    for (size_t i = 0; i < coverage->count; i++) {
        if (!profile_selects_node(profile, &profile->nodes.items[i]))
            continue;
        cJSON *object = cJSON_CreateObject();
        cJSON_AddStringToObject(object, "node", profile->nodes.items[i].name);
        json_add_coverage(object, &coverage->nodes[i]);
        cJSON_AddItemToArray(array, object);
    }
}

static bool print_json(const struct profile *profile, const struct ranking *ranking,
                       const struct coverage *coverage, const struct findings *findings,
                       const struct report_flags *flags, struct error *error)
{
    cJSON *report = cJSON_CreateObject();
    cJSON_AddItemToObject(report, "findings", summary_of_findings(findings));
    add_coverage(profile, coverage, cJSON_AddArrayToObject(report, "coverage"));
    cJSON_AddStringToObject(report, "by", rank_by_names[flags->by]);
    cJSON_AddStringToObject(report, "metric", metric_names[flags->metric]);
    cJSON_AddStringToObject(report, "state", name_states(ranking->states));
    cJSON_AddNumberToObject(report, "seconds", seconds_from_ns(ranking->counted_ns));
    add_states(report, ranking->by_state_ns);
    counters_add_json(profile, cJSON_AddArrayToObject(report, "counters"));
    cJSON *rows = cJSON_AddArrayToObject(report, "rows");
    size_t count =
        flags->top > 0 ? MIN((size_t)flags->top, ranking->rows.count) : ranking->rows.count;
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(rows, describe_row(ranking, &ranking->rows.items[i]));
    bool written = json_write(report, NULL, error);
    cJSON_Delete(report);
    return written;
}

static bool report(struct profile *profile, void *context, struct error *error)
{
    const struct report_flags *flags = context;
    struct ranking ranking;
    struct coverage coverage;
    struct findings findings;
    bool done = ranking_init(&ranking, profile, flags->by, states_of_choice(flags->reader.state),
                             flags->metric, error);
    coverage_init(&coverage, profile);
    findings_init(&findings, profile, &coverage);
    if (done && flags->json) {
        done = print_json(profile, &ranking, &coverage, &findings, flags, error);
    } else if (done) {
        print_text(profile, &ranking, &coverage, &findings, flags);
        done = fflush(stdout) == 0 || FAIL(error, "cannot write standard output: %m");
    }
    findings_fini(&findings);
    coverage_fini(&coverage);
    ranking_fini(&ranking);
    return done;
}

int command_report(char **argv)
{
    struct report_flags flags = {READER_FLAGS_INIT, .top = -1};
    const struct option_spec options[] = {
        {"by", .value_name = "WHAT", .choice = &flags.by, .choices = rank_by_names,
         .help = "what a row is (default function)", .never_from_environment = true},
        METRIC_OPTION(&flags.metric),
        {"top", .value_name = "N", .integer = &flags.top, .max = INT32_MAX,
         .help = "show N rows, or all for 0 (default 25; all in JSON)",
         .never_from_environment = true},
        {"json", .help = "print JSON", .flag = &flags.json, .never_from_environment = true},
        SELECTOR_OPTIONS(&flags.reader, "rank by time in this state (default running)"),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl report",
        .usage = "RUN [OPTION]...",
        .about =
            "Shows where the time or memory of a run, finished or not, went, and what it missed.",
        .options = options,
        .argument = &flags.reader.run,
        .argument_name = "RUN",
    };
    int status;
    if (options_parse(&command, argv, &status))
        status = reader_run(&command, &flags.reader, report, &flags);
    reader_flags_fini(&flags.reader);
    return status;
}
