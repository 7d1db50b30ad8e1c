#include "ctl/commands.h"

#include "common/text.h"
#include "ctl/reader.h"
#include "ctl/table.h"
#include "export/findings.h"
#include "export/jobs.h"
#include "json/json.h"

#include <string.h>

#define DEFAULT_JOBS 20
#define MAX_MESSAGE_SHOWN 100

struct jobs_flags {
    struct reader_flags reader;
    int64_t top;
    bool json;
};

static void add_length(struct table *table, const cJSON *job)
{
    double seconds = json_number(job, "to_seconds") - json_number(job, "from_seconds");
    const char *more = json_flag(job, "running") ? "+" : "";
    if (seconds < 120)
        table_add_cell(table, "%.1f s%s", seconds, more);
    else
        table_add_cell(table, seconds < 7200 ? "%.0f min%s" : "%.1f h%s",
                       seconds / (seconds < 7200 ? 60 : 3600), more);
}

static void add_first_problem(struct table *table, const cJSON *findings)
{
    const cJSON *first = cJSON_GetArrayItem(findings, 0);
    const char *message = json_text(first, "message");
    if (!findings)
        table_add_cell(table, "not looked at yet");
    else if (!text_equal(json_text(first, "severity"), "problem"))
        table_add_cell(table, "none");
    else
        table_add_cell(table, "%s: %.*s%s", json_text(first, "kind"), MAX_MESSAGE_SHOWN, message,
                       strlen(message) > MAX_MESSAGE_SHOWN ? "..." : "");
}

static void print_jobs(const struct run *run, const cJSON *jobs)
{
    struct table table = {0};
    table_add_column(&table, "STARTED", false);
    table_add_column(&table, "LENGTH", true);
    table_add_column(&table, "PROCESSES", true);
    table_add_column(&table, "JOB", false);
    if (run->is_continuous)
        table_add_column(&table, "FIRST PROBLEM", false);
    const cJSON *job;
    cJSON_ArrayForEach(job, jobs) {
        char started[32];
        struct tm local;
        time_t seconds =
            (time_t)(seconds_from_ns(run->started_real_ns) + json_number(job, "from_seconds"));
        strftime(started, sizeof started, "%F %T", localtime_r(&seconds, &local));
        table_add_cell(&table, "%s", started);
        add_length(&table, job);
        table_add_cell(&table, json_field(job, "processes") ? "%.0f" : "-",
                       json_number(job, "processes"));
        table_add_cell(&table, "%s", json_text(job, "name"));
        if (run->is_continuous)
            add_first_problem(&table, json_field(job, "findings"));
    }
    table_print(&table, stdout);
}

static bool show(struct profile *profile, void *context, struct error *error)
{
    const struct jobs_flags *flags = context;
    cJSON *json = cJSON_CreateObject(), *jobs = jobs_to_json(profile);
    int64_t top = flags->top >= 0 ? flags->top
                  : flags->json   ? 0
                                  : DEFAULT_JOBS,
            earlier = top ? MAX(cJSON_GetArraySize(jobs) - top, 0) : 0;
    for (int64_t i = 0; i < earlier; i++)
        cJSON_DeleteItemFromArray(jobs, 0);
    cJSON_AddItemToObject(json, "jobs", jobs);
    bool is_done = profile_check(profile, error) && (!flags->json || json_write(json, NULL, error));
    if (is_done && !flags->json) {
        if (earlier)
            printf("%lld earlier jobs are left out; --top 0 shows them\n", (long long)earlier);
        print_jobs(&profile->run, jobs);
        if (profile->selection.jobs.count == 1 && json_field(jobs->child, "findings")) {
            putchar('\n');
            findings_print(json_field(jobs->child, "findings"), "", true, stdout);
        }
    }
    cJSON_Delete(json);
    return is_done && (fflush(stdout) == 0 || FAIL(error, "cannot write standard output: %m"));
}

int command_jobs(char **argv)
{
    struct jobs_flags flags = {READER_FLAGS_INIT, .top = -1};
    struct selection *selection = &flags.reader.selection;
    const struct option_spec options[] = {
        {"job", 0, "NAME", "only this one, with the findings that a service has kept", true,
         .texts = &selection->jobs},
        {"from", 0, "T", "only those that ran after T: -1d, 02:00 or a date", true,
         .moment = &selection->from},
        {"to", 0, "T", "only those that ran before T", true, .moment = &selection->to},
        {"top", 0, "N", "show the latest N, or all for 0 (default 20; all in JSON)", true,
         .integer = &flags.top, .max = INT32_MAX},
        {"json", 0, NULL, "print JSON", true, .flag = &flags.json},
        {0},
    };
    const struct command_spec command = {
        .name = "profctl jobs",
        .usage = "RUN [OPTION]...",
        .about = "Lists a run's jobs. A service's also have their first problem.",
        .options = options,
        .argument = &flags.reader.run,
        .argument_name = "RUN",
    };
    int status;
    if (options_parse(&command, argv, &status))
        status = reader_run(&command, &flags.reader, show, &flags);
    reader_flags_fini(&flags.reader);
    return status;
}
