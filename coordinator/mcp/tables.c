// The tools that show what a command of profctl's shows, with fewer fields.
#include "mcp/tool.h"

#include "common/text.h"
#include "export/findings.h"
#include "export/heaps.h"
#include "export/jobs.h"
#include "export/steps.h"
#include "export/summary.h"
#include "query/ranking.h"
#include "json/json.h"

#include <string.h>

#define SLOWEST_STEPS 5

static void remove_from_each(cJSON *rows, const char *field)
{
    cJSON *row;
    cJSON_ArrayForEach(row, rows)
        cJSON_DeleteItemFromObject(row, field);
}

static void move_field(cJSON *from, const char *field, cJSON *to)
{
    cJSON_AddItemToObject(to, field, cJSON_DetachItemFromObject(from, field));
}

static int by_latest(const void *a, const void *b)
{
    const cJSON *first = *(cJSON *const *)a, *second = *(cJSON *const *)b;
    int order = COMPARE(json_number(second, "from_seconds"), json_number(first, "from_seconds"));
    return order ? order : strcmp(json_text(first, "name"), json_text(second, "name"));
}

// A service keeps each job's findings, which are too long for a list of jobs.
static void shorten_job(cJSON *job, struct answer *answer, bool shows_findings)
{
    cJSON *findings = cJSON_DetachItemFromObject(job, "findings"), *finding,
          *kinds = cJSON_AddArrayToObject(job, "problems");
    cJSON_ArrayForEach(finding, findings)
        if (text_equal(json_text(finding, "severity"), "problem"))
            cJSON_AddItemToArray(kinds, cJSON_CreateString(json_text(finding, "kind")));
    remove_from_each(findings, "link");
    if (findings && shows_findings)
        answer_take_table(answer, "findings", findings);
    cJSON_Delete(findings);
    cJSON_DeleteItemFromObject(job, "threads");
}

bool tool_jobs(struct call *call, struct error *error)
{
    (void)error;
    struct profile *profile = *call->profiles;
    struct answer *answer = &call->answer;
    static const char *const shown[] = {"state", "started", "seconds", "rate"};
    cJSON *run = cJSON_CreateObject(), *jobs = jobs_to_json(profile), *job;
    summary_describe_run(profile, run);
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        move_field(run, shown[i], answer->totals);
    cJSON_AddNumberToObject(answer->totals, "nodes", (double)profile->nodes.count);
    cJSON_Delete(run);

    ARRAY(cJSON *) sorted = {0};
    cJSON_ArrayForEach(job, jobs)
        array_push(&sorted, job);
    array_sort(&sorted, by_latest);
    cJSON *rows = answer_add_table(answer, "jobs", sorted.count);
    array_each(each, &sorted)
        shorten_job(*each, answer, sorted.count == 1 && profile->selection.jobs.count);
    for (size_t i = answer->offset; i < answer_end(answer, sorted.count); i++)
        cJSON_AddItemToArray(rows, cJSON_DetachItemViaPointer(jobs, sorted.items[i]));
    if (profile->run.is_continuous && sorted.count >= MAX_JOBS_LISTED)
        answer_note(answer, "Only the latest jobs are listed. For earlier ones, give from and to.");
    array_fini(&sorted);
    cJSON_Delete(jobs);
    return true;
}

bool tool_findings(struct call *call, struct error *error)
{
    (void)error;
    struct coverage coverage;
    struct findings findings;
    coverage_init(&coverage, *call->profiles);
    findings_init(&findings, *call->profiles, &coverage, true);
    cJSON *rows = findings_to_json(&findings);
    remove_from_each(rows, "link");
    if (!rows->child)
        answer_note(&call->answer, "Nothing was found. The tool top shows where the time goes.");
    answer_take_table(&call->answer, "findings", rows);
    cJSON_Delete(rows);
    findings_fini(&findings);
    coverage_fini(&coverage);
    return true;
}

void json_add_amount(cJSON *object, const char *prefix, enum metric metric, double amount)
{
    char field[32];
    bool is_memory = metric_specs[metric].is_memory;
    snprintf(field, sizeof field, "%s%s", prefix, is_memory ? "bytes" : "seconds");
    cJSON_AddNumberToObject(object, field, is_memory ? amount * KIB : amount / SECOND);
}

static void add_states(cJSON *object, const double by_state_ns[STATE_COUNT])
{
    cJSON *states = cJSON_AddObjectToObject(object, "state_seconds");
    for (int state = STATE_ABSENT + 1; state < STATE_COUNT; state++)
        json_add_number_or_null(states, state_name(state), by_state_ns[state] / SECOND,
                                by_state_ns[state] > 0);
}

static void describe_row(const struct ranking *ranking, const struct ranked *row, cJSON *object)
{
    cJSON_AddStringToObject(object, "name", row->name);
    cJSON_AddStringToObject(object, "file", row->file ? row->file : "");
    json_add_number_or_null(object, "line", row->line, row->line);
    cJSON_AddStringToObject(object, "launched_from", row->launcher ? row->launcher : "");
    json_add_amount(object, "self_", ranking->metric, row->self[ranking->metric]);
    if (ranking->has_totals)
        json_add_amount(object, "total_", ranking->metric, row->total[ranking->metric]);
    if (ranking->by > RANK_LINE && ranking->by < RANK_OPERATOR)
        add_states(object, row->by_state_ns);
    json_add_number_or_null(object, "starved_seconds", row->starved_ns / SECOND,
                            row->starved_ns > 0);
    if (row->tasks.count) {
        cJSON_AddNumberToObject(object, "count", (double)row->tasks.count);
        cJSON_AddNumberToObject(object, "median_seconds", seconds_from_ns(row->tasks.median_ns));
        cJSON_AddNumberToObject(object, "max_seconds", seconds_from_ns(row->tasks.longest_ns));
    }
    json_add_memory(object, "peak_memory_bytes",
                    MAX(rss_total_kib(row->peak), row->tasks.peak_kib));
}

bool tool_top(struct call *call, struct error *error)
{
    (void)error;
    const struct argument_value *values = call->arguments.values;
    struct answer *answer = &call->answer;
    struct ranking_options options = {values[ARG_BY].number, values[ARG_METRIC].number,
                                      .states = arguments_states(&call->arguments)};
    if (!options.states && options.by == RANK_OF_LABEL(BY_WAIT))
        options.states = BLOCKED_STATES;
    struct ranking ranking;
    (*call->profiles)->label_key = values[ARG_BY].text;
    ranking_init(&ranking, *call->profiles, options);
    if (ranking.metric == METRIC_TIME && ranking.by < RANK_OPERATOR)
        cJSON_AddStringToObject(answer->totals, "state", arguments_name_states(ranking.states));
    json_add_amount(answer->totals, "", ranking.metric, ranking.sums[ranking.metric]);
    add_states(answer->totals, ranking.by_state_ns);
    cJSON *rows = answer_add_table(answer, "rows", ranking.rows.count);
    for (size_t i = answer->offset; i < answer_end(answer, ranking.rows.count); i++)
        describe_row(&ranking, &ranking.rows.items[i], json_add_object(rows));
    if (ranking.by >= RANK_OPERATOR && !(*call->profiles)->has_traces)
        answer_note(answer, "Operators and kernels need a trace, and this run has none.");
    else if (ranking.by < RANK_OPERATOR && ranking.metric == METRIC_GPU)
        answer_note(answer, "Outside a trace, GPU time is a coarse estimate.");
    ranking_fini(&ranking);
    return true;
}

bool tool_steps(struct call *call, struct error *error)
{
    (void)error;
    struct steps steps;
    steps_init(&steps, *call->profiles);
    cJSON *json = steps_describe(&steps, SLOWEST_STEPS);
    if (steps.ranks.count)
        cJSON_AddNumberToObject(call->answer.totals, "median_seconds",
                                steps_median_seconds(&steps));
    else
        answer_note(&call->answer, "%s", steps_explain_absence(*call->profiles));
    answer_take_table(&call->answer, "ranks", cJSON_GetObjectItem(json, "ranks"));
    answer_take_table(&call->answer, "slowest", cJSON_GetObjectItem(json, "slowest"));
    cJSON_Delete(json);
    steps_fini(&steps);
    return true;
}

bool tool_heap(struct call *call, struct error *error)
{
    (void)error;
    static const char *const details[] = {
        "holders", "types", "account", "change", "history", "cpu_seconds", "censuses_at_seconds"};
    struct answer *answer = &call->answer;
    cJSON *heaps = heaps_create(), *processes = cJSON_GetObjectItem(heaps, "processes");
    heaps_add_profile(heaps, *call->profiles, MAX_HEAP_PROCESSES);
    cJSON *first = cJSON_Duplicate(processes->child, true);
    for (size_t i = 0; i < COUNT_OF(details); i++)
        remove_from_each(processes, details[i]);
    answer_take_table(answer, "processes", processes);
    if (first) {
        static const char *const shown[] = {"node", "pid", "account", "change"};
        for (size_t i = 0; i < COUNT_OF(shown); i++)
            move_field(first, shown[i], answer->totals);
        remove_from_each(cJSON_GetObjectItem(first, "holders"), "types");
        answer_take_table(answer, "holders", cJSON_GetObjectItem(first, "holders"));
        answer_take_table(answer, "types", cJSON_GetObjectItem(first, "types"));
    } else {
        answer_note(answer, "No objects were counted; that happens when a process keeps growing. "
                            "The tool top with metric=memory shows where memory grew.");
    }
    move_field(heaps, "problems", answer->totals);
    if (json_number(heaps, "processes_left_out") > 0)
        answer_note(answer, "%.0f smaller processes are left out; select them by node or job.",
                    json_number(heaps, "processes_left_out"));
    cJSON_Delete(first);
    cJSON_Delete(heaps);
    return true;
}
