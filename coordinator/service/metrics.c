#include "service/metrics.h"

#include "common/text.h"
#include "store/job_table.h"
#include "json/json.h"

#define MAX_JOBS 200 // the largest
#define MAX_JOBS_READ 5000
#define MAX_LABEL_SIZE 200
#define LOSS_LOOKBACK_NS HOUR

struct running_job {
    const struct job_row *row;
    cJSON *review;
};
typedef ARRAY(struct running_job) running_jobs;

static void describe(struct buffer *text, const char *name, const char *help)
{
    buffer_format(text, "# HELP profcoord_%s %s\n# TYPE profcoord_%s %s\n", name, help, name,
                  text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void add_figure(struct buffer *text, const char *name, const char *help, double value)
{
    describe(text, name, help);
    buffer_format(text, "profcoord_%s %.15g\n", name, value);
}

static void add_label(struct buffer *text, const char *key, const char *value)
{
    char printable[MAX_LABEL_SIZE];
    text_copy_printable(printable, sizeof printable, value);
    buffer_format(text, ",%s=\"", key);
    for (const char *at = printable; *at; at++)
        buffer_format(text, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    buffer_append_text(text, "\"");
}

// Prometheus has a label `job` of its own. `key` may be null.
static void add_job_series(struct buffer *text, const char *name, const struct running_job *job,
                           const char *key, const char *label, double value)
{
    buffer_format(text, "profcoord_%s{job_id=\"%lld\"", name, (long long)job->row->id);
    add_label(text, "job_name", job->row->name);
    if (key)
        add_label(text, key, label);
    buffer_format(text, "} %.15g\n", value);
}

// Of stragglers, only a rank has `rank`.
static const char *kind_of_problem(const cJSON *finding)
{
    const cJSON *evidence = json_field(finding, "evidence");
    const char *kind = json_text(finding, "kind");
    return !text_equal(json_text(finding, "severity"), "problem")          ? ""
           : text_equal(kind, "straggler") && json_field(evidence, "rank") ? "slow-rank"
           : json_field(evidence, "leak_bytes_per_second")                 ? "leak"
                                                                           : kind;
}

static void add_problems(struct buffer *text, const struct running_job *job)
{
    const cJSON *findings = json_field(job->review, "findings"), *finding, *other;
    cJSON_ArrayForEach(finding, findings) {
        const char *kind = kind_of_problem(finding);
        const cJSON *first = NULL;
        int count = 0;
        cJSON_ArrayForEach(other, findings)
            if (text_equal(kind_of_problem(other), kind) && !count++)
                first = other;
        if (*kind && first == finding)
            add_job_series(text, "job_problems", job, "kind", kind, count);
    }
}

static void add_jobs(struct buffer *text, const running_jobs *jobs)
{
    static const struct {
        const char *name, *field, *help;
    } figures[] = {
        {"job_processes", "processes", "Its processes that were sampled in the last hour."},
        {"job_step_seconds", "step_seconds", "The median of the last steps of its slowest rank."},
        {"job_resident_bytes", "resident_bytes",
         "The sum of its processes' peaks in the last minute."},
        {"job_memory_limit_ratio", "memory_limit_share",
         "The private memory of its fullest process, against its limit."},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        describe(text, figures[i].name, figures[i].help);
        array_each(job, jobs)
            if (json_field(job->review, figures[i].field))
                add_job_series(text, figures[i].name, job, NULL, NULL,
                               json_number(job->review, figures[i].field));
    }
    describe(text, "job_threads",
             "The mean number of threads in its own work in the last minute, by state.");
    const cJSON *state;
    array_each(job, jobs)
        cJSON_ArrayForEach(state, json_field(job->review, "threads"))
            add_job_series(text, "job_threads", job, "state", state->string, state->valuedouble);
    describe(text, "job_problems", "Its open problems, by kind.");
    array_each(job, jobs)
        add_problems(text, job);
}

static int by_size(const void *a, const void *b)
{
    const struct running_job *first = a, *second = b;
    int order =
        COMPARE(json_number(second->review, "processes"), json_number(first->review, "processes"));
    return order ? order : COMPARE(first->row->id, second->row->id);
}

static void add_running_jobs(struct buffer *text, struct recording *recording)
{
    struct arena arena = {0};
    job_rows rows = {0};
    running_jobs jobs = {0};
    job_table_read(recording, (struct time_range){STILL_RUNNING, STILL_RUNNING}, MAX_JOBS_READ,
                   &arena, &rows);
    array_each(row, &rows)
        array_push(&jobs, (struct running_job){row, cJSON_Parse(row->review)});
    array_sort(&jobs, by_size);
    add_figure(text, "jobs", "Jobs that are running; the 200 largest have series.",
               (double)jobs.count);
    add_jobs(text, &(running_jobs){jobs.items, .count = MIN(jobs.count, MAX_JOBS)});
    array_each(job, &jobs)
        cJSON_Delete(job->review);
    array_fini(&jobs);
    array_fini(&rows);
    arena_fini(&arena);
}

void metrics_write(struct recording *recording, struct service_counts counts, int64_t now_ns,
                   struct buffer *text)
{
    struct store_health health =
        recording_read_health(recording, now_ns - LOSS_LOOKBACK_NS, now_ns);
    add_figure(text, "nodes_connected", "Nodes whose agents are in touch.",
               (double)health.connected);
    add_figure(text, "nodes_sampled", "Those that are sampled.", (double)health.sampled);
    add_figure(text, "batches_total", "Batches received.", (double)counts.batches);
    add_figure(text, "samples_total", "Samples received.", (double)counts.samples);
    add_figure(text, "recent_lost_seconds",
               "Nodes' time that was sampled and then lost, as learnt in the last hour.",
               seconds_from_ns(health.lost_ns));
    add_figure(text, "recent_gap_seconds",
               "Nodes' time in which agents could not sample, as learnt in the last hour.",
               seconds_from_ns(health.gap_ns));
    add_figure(text, "recent_interruptions",
               "Agents that were replaced before their last batch, in the last hour.",
               (double)health.interruptions);
    add_figure(text, "rollup_lag_seconds",
               "The age of the oldest closed segment that is in no window.",
               seconds_from_ns(health.lag_ns));
    add_figure(text, "store_bytes", "What the store uses.",
               (double)recording_used_bytes(recording));
    add_figure(text, "store_limit_bytes", "What it may use.", (double)counts.limit_bytes);
    if (counts.otlp) {
        struct otlp_push_counts pushed = otlp_push_counts(counts.otlp);
        add_figure(text, "otlp_windows_total", "Windows pushed.", (double)pushed.windows);
        add_figure(text, "otlp_failures_total", "Pushes that failed.", (double)pushed.failures);
        add_figure(text, "otlp_skipped_windows_total",
                   "Windows that were refused, or dropped first.", (double)pushed.skipped_windows);
        add_figure(text, "otlp_lag_seconds", "The age of the oldest window that waits.",
                   seconds_from_ns(pushed.lag_ns));
    }
    add_running_jobs(text, recording);
}
