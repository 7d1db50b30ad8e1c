#include "ctl/commands.h"

#include "common/text.h"
#include "ctl/reader.h"
#include "ctl/table.h"
#include "ctl/traces.h"
#include "export/steps.h"
#include "export/traced_gpus.h"
#include "json/json.h"

#include <ctype.h>

#define DEFAULT_SLOWEST 5
#define MAX_SLOWEST 1000
#define MAX_SPANS_SHOWN 12

struct steps_flags {
    struct reader_flags reader;
    int64_t top;
    bool json;
};

static void add_duration(struct table *table, double seconds)
{
    if (seconds < 1)
        table_add_cell(table, "%.*f ms", seconds < 0.01 ? 2 : 1, seconds * 1000);
    else
        table_add_cell(table, "%.2f s", seconds);
}

static void add_share(struct table *table, double seconds, double whole_seconds)
{
    table_add_cell(table, seconds > 0 ? "%.0f%%" : "-", 100 * seconds / MAX(whole_seconds, 1e-9));
}

static void add_rank(struct table *table, const cJSON *row)
{
    const cJSON *rank = json_field(row, "rank");
    if (cJSON_IsNumber(rank))
        table_add_cell(table, "%.0f", rank->valuedouble);
    else
        table_add_cell(table, "%s", cJSON_IsString(rank) ? rank->valuestring : "-");
}

static bool has_several_jobs(const cJSON *ranks)
{
    const cJSON *rank;
    cJSON_ArrayForEach(rank, ranks)
        if (!text_equal(json_text(rank, "job"), json_text(ranks->child, "job")))
            return true;
    return false;
}

static void print_ranks(const cJSON *ranks)
{
    static const char *const headings[] = {"RANK", "STEPS", "MEDIAN", "P99"};
    struct table table = {0};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_add_column(&table, headings[i], true);
    for (int i = 0; i < PHASE_COUNT; i++) {
        char *heading = arena_text(&table.texts, phase_names[phases_as_shown[i]]);
        for (char *at = heading; *at; at++)
            *at = (char)toupper(*at);
        table_add_column(&table, heading, true);
    }
    table_add_column(&table, "WAITING", true);
    table_add_column(&table, "PROCESS", false);
    bool names_jobs = has_several_jobs(ranks);
    const cJSON *rank, *phase;
    cJSON_ArrayForEach(rank, ranks) {
        double seconds = 0;
        add_rank(&table, rank);
        table_add_cell(&table, "%.0f", json_number(rank, "steps"));
        add_duration(&table, json_number(rank, "median_seconds"));
        add_duration(&table, json_number(rank, "p99_seconds"));
        cJSON_ArrayForEach(phase, json_field(rank, "phase_seconds"))
            seconds += phase->valuedouble;
        cJSON_ArrayForEach(phase, json_field(rank, "phase_seconds"))
            add_share(&table, phase->valuedouble, seconds);
        add_share(&table, json_number(rank, "waiting_seconds"), seconds);
        table_add_cell(&table, "%s:%.0f%s%s", json_text(rank, "node"), json_number(rank, "pid"),
                       names_jobs ? " of " : "", names_jobs ? json_text(rank, "job") : "");
    }
    table_print(&table, stdout);
    puts("WAITING is for other ranks or a GPU, in whichever phase.");
}

static void print_spans(const cJSON *rank)
{
    const cJSON *spans = json_field(rank, "span_seconds"), *span;
    if (!cJSON_GetArraySize(spans))
        return;
    struct table table = {0};
    int shown = 0;
    table_add_column(&table, "A STEP", true);
    table_add_column(&table, "SPAN, ON THE FIRST RANK", false);
    cJSON_ArrayForEach(span, spans) {
        if (shown++ < MAX_SPANS_SHOWN) {
            add_duration(&table, span->valuedouble / json_number(rank, "steps"));
            table_add_cell(&table, "%s", span->string);
        }
    }
    putchar('\n');
    table_print(&table, stdout);
}

static void print_slowest(const cJSON *slowest)
{
    static const char *const headings[] = {"STEP", "TOOK", "AT", "RANK"};
    struct table table = {0};
    if (!cJSON_GetArraySize(slowest))
        return;
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_add_column(&table, headings[i], true);
    table_add_column(&table, "WHAT DIFFERED", false);
    const cJSON *step;
    cJSON_ArrayForEach(step, slowest) {
        table_add_cell(&table, "%.0f", json_number(step, "step"));
        add_duration(&table, json_number(step, "seconds"));
        table_add_cell(&table, "%.1f s", json_number(step, "from_seconds"));
        add_rank(&table, step);
        table_add_cell(&table, "%s", json_text(step, "difference"));
    }
    puts("\nThe slowest steps:");
    table_print(&table, stdout);
}

static bool show(struct profile *profile, void *context, struct error *error)
{
    const struct steps_flags *flags = context;
    struct steps steps;
    steps_init(&steps, profile);
    cJSON *json = steps_describe(&steps, flags->top);
    steps_fini(&steps);
    json_add_traced_gpus(json, profile);
    const cJSON *ranks = json_field(json, "ranks");
    bool is_done = profile_check(profile, error);
    if (is_done && flags->json) {
        is_done = json_write(json, NULL, error);
    } else if (is_done && !ranks->child) {
        puts(steps_explain_absence(profile));
    } else if (is_done) {
        print_ranks(ranks);
        print_spans(ranks->child);
        print_slowest(json_field(json, "slowest"));
    }
    if (is_done && !flags->json)
        traces_print_gpus(json);
    cJSON_Delete(json);
    return is_done && (fflush(stdout) == 0 || FAIL(error, "cannot write standard output: %m"));
}

int command_steps(char **argv)
{
    struct steps_flags flags = {READER_FLAGS_INIT, .top = DEFAULT_SLOWEST};
    const struct option_spec options[] = {
        {"top", 0, "N", "explain the N slowest steps (default 5)", true, .integer = &flags.top,
         .max = MAX_SLOWEST},
        {"json", 0, NULL, "print JSON", true, .flag = &flags.json},
        SELECTOR_OPTIONS(&flags.reader, "only time in this state counts towards phases"),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl steps",
        .usage = "RUN [OPTION]...",
        .about = "Shows each rank's training steps and their phases, and explains the slowest.",
        .options = options,
        .argument = &flags.reader.run,
        .argument_name = "RUN",
    };
    int status;
    if (options_parse(&command, argv, &status)) {
        reader_select_state(&flags.reader);
        status = reader_run(&command, &flags.reader, show, &flags);
    }
    reader_flags_fini(&flags.reader);
    return status;
}
