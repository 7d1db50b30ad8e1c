#include "ctl/commands.h"

#include "common/file.h"
#include "common/text.h"
#include "ctl/counters.h"
#include "ctl/ranking.h"
#include "ctl/reader.h"
#include "ctl/traces.h"
#include "export/findings.h"
#include "export/summary.h"
#include "export/traced_gpus.h"
#include "query/catalog.h"

#include <unistd.h>

#define DEFAULT_ROWS 25
#define DEFAULT_COUNTER_ROWS 8

struct report_flags {
    struct reader_flags reader;
    int by, metric;
    const char *label_key;
    int64_t top;
    bool json, is_quick, shows_plumbing;
};

static void print_findings(const struct profile *profile, const struct findings *findings)
{
    char page[PATH_MAX];
    struct error error;
    bool has_page =
        path_join(catalog_folder(profile), REPORT_FILE, page, &error) && access(page, R_OK) == 0;
    cJSON *list = findings_to_json(findings);
    findings_print(list, has_page ? page : "", true, stdout);
    cJSON_Delete(list);
}

static void print_text(const struct profile *profile, const struct ranking *ranking,
                       const struct coverage *coverage, const struct findings *findings,
                       const struct report_flags *flags)
{
    struct buffer covers = {0};
    print_findings(profile, findings);
    coverage_describe(coverage, profile, &covers);
    size_t processes = profile->processes.count, threads = profile->threads.count;
    bool is_store = profile->run.is_continuous;
    int64_t length_ns =
        is_store ? coverage->whole.end_ns - coverage->whole.start_ns : profile->run.length_ns;
    printf("%.1f s at %.5g Hz%s: %zu process%s, %zu thread%s\n%s", seconds_from_ns(length_ns),
           1 / seconds_from_ns(profile->run.nominal_period_ns),
           profile->run.is_finished || is_store ? "" : ", unfinished", processes,
           processes == 1 ? "" : "es", threads, text_plural(threads), buffer_text(&covers));
    buffer_fini(&covers);
    if (ranking->by < RANK_OPERATOR)
        ranking_print_states(ranking, stdout);
    counters_print_engines(profile);
    putchar('\n');
    size_t limit = flags->top < 0 ? DEFAULT_ROWS : (size_t)flags->top;
    if (ranking->rows.count && ranking->by >= RANK_OPERATOR)
        traces_print_ranking(ranking, limit);
    else if (ranking->rows.count)
        ranking_print(ranking, limit, stdout);
    else if (ranking->by >= RANK_OPERATOR)
        puts(profile->has_traces ? "The traces have none."
                                 : "This run has no trace; 'profctl trace' asks for one, and "
                                   "'profctl merge' imports one.");
    else if (flags->metric == METRIC_MEMORY && threads)
        puts("No memory grew.");
    else if (flags->metric == METRIC_GPU && threads)
        puts("No sampled process was seen to use a GPU.");
    if (limit && ranking->rows.count > limit)
        printf("... and %zu more; --top 0 shows all\n", ranking->rows.count - limit);
    counters_print(profile, flags->by,
                   flags->top < 0 && (flags->by < RANK_PROCESS || flags->by > RANK_THREAD)
                       ? DEFAULT_COUNTER_ROWS
                       : limit);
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

static bool print_json(struct profile *profile, const struct ranking *ranking,
                       const struct coverage *coverage, const struct findings *findings,
                       const struct report_flags *flags, struct error *error)
{
    cJSON *report = cJSON_CreateObject();
    cJSON_AddItemToObject(report, "findings", findings_to_json(findings));
    add_coverage(profile, coverage, cJSON_AddArrayToObject(report, "coverage"));
    counters_add_json(profile, cJSON_AddArrayToObject(report, "counters"));
    ranking_add_json(ranking, MAX(flags->top, 0), report);
    json_add_traced_gpus(report, profile);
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
    // A wait is ranked by the time that is spent in it.
    unsigned states = states_of_choice(flags->reader.state);
    if (!states && flags->by == RANK_OF_LABEL(BY_WAIT))
        states = BLOCKED_STATES;
    struct ranking_options options = {flags->by, flags->metric, states, flags->shows_plumbing};
    profile->label_key = flags->label_key;
    ranking_init(&ranking, profile, options);
    coverage_init(&coverage, profile);
    findings_init(&findings, profile, &coverage, !flags->is_quick);
    bool done = profile_check(profile, error);
    if (done && flags->json) {
        done = print_json(profile, &ranking, &coverage, &findings, flags, error);
    } else if (done) {
        print_text(profile, &ranking, &coverage, &findings, flags);
        cJSON *traced = cJSON_CreateObject();
        json_add_traced_gpus(traced, profile);
        traces_print_gpus(traced);
        cJSON_Delete(traced);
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
         .choice_detail = &flags.label_key, .help = "what a row is (default function)",
         .never_from_environment = true},
        METRIC_OPTION(&flags.metric),
        {"top", .value_name = "N", .integer = &flags.top, .max = INT32_MAX,
         .help = "show N rows, or all for 0 (default 25; all in JSON)",
         .never_from_environment = true},
        {"plumbing", .help = "give frameworks' and threads' own functions their rows",
         .flag = &flags.shows_plumbing, .never_from_environment = true},
        {"quick", .help = "skip the findings of causes", .flag = &flags.is_quick,
         .never_from_environment = true},
        {"json", .help = "print JSON", .flag = &flags.json, .never_from_environment = true},
        SELECTOR_OPTIONS(&flags.reader, "rank by time in this state (default running)"),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl report",
        .usage = "RUN [OPTION]...",
        .about = "Says what is wrong with a run, finished or not, and shows where its time or "
                 "memory went.",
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
