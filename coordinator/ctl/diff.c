#include "ctl/commands.h"

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "ctl/changes.h"
#include "ctl/reader.h"
#include "export/comparison.h"
#include "export/flamegraph.h"
#include "export/page/html.h"
#include "export/summary.h"
#include "query/catalog.h"
#include "json/json.h"

#define DEFAULT_ROWS 10

struct diff {
    const struct command_spec *command;
    struct reader_flags both, own[2];
    text_list more_runs;
    struct moment at;
    int64_t top;
    int basis;
    double fail_over_percent;
    const char *output;
    bool json;

    struct reader_flags sides[2]; // whose lists are those above
    struct profile *profiles[2];
    int later_status;
    bool has_grown;
};

// A side's own selector replaces the common one.
static struct selection combine(struct selection both, const struct selection *own)
{
    both.nodes = own->nodes.count ? own->nodes : both.nodes;
    both.pids = own->pids.count ? own->pids : both.pids;
    both.labels = own->labels.count ? own->labels : both.labels;
    both.task = own->task ? own->task : both.task;
    both.from = own->from.kind ? own->from : both.from;
    both.jobs = own->jobs.count ? own->jobs : both.jobs;
    both.ranks = own->ranks.count ? own->ranks : both.ranks;
    both.to = own->to.kind ? own->to : both.to;
    return both;
}

// Null if the flags go together.
static const char *choose_sides(struct diff *diff)
{
    bool is_one_run = !diff->more_runs.count;
    if (diff->more_runs.count > 1)
        return "give one run or two";
    reader_select_state(&diff->both);
    for (int side = BEFORE; side <= AFTER; side++) {
        const struct selection *own = &diff->own[side].selection,
                               *other = &diff->own[!side].selection;
        diff->sides[side].run =
            side == AFTER && !is_one_run ? *diff->more_runs.items : diff->both.run;
        diff->sides[side].selection = combine(diff->both.selection, own);
        if (is_one_run && !selection_picks_processes(own) && selection_picks_processes(other))
            diff->sides[side].selection.unless = other;
    }
    if (diff->at.kind) {
        diff->sides[BEFORE].selection.to = diff->at;
        diff->sides[AFTER].selection.from = diff->at;
    }
    if (diff->at.kind && !is_one_run)
        return "--at cuts one run in two, so give only one";
    if (is_one_run && !diff->at.kind && !selection_is_narrowed(&diff->own[BEFORE].selection) &&
        !selection_is_narrowed(&diff->own[AFTER].selection))
        return "give a second run, or split this one with --at, --b-node or the like";
    return NULL;
}

// What is new may only have been renamed, and counts through the whole.
static bool check_growth(const struct diff *diff, const struct comparison *comparison,
                         const struct change *changes, size_t count)
{
    for (const struct change *change = changes; change && change < changes + count; change++) {
        double percent = 100 * change_seconds(change) / comparison->whole.seconds[BEFORE];
        if (percent <= diff->fail_over_percent || change->seconds[BEFORE] <= 0 ||
            change_seconds(change) <= change_noise_seconds(change))
            continue;
        log_line("%.200s grew by %.1f%% of A's time, which is over %g%%",
                 change == &comparison->whole ? "the job" : change->name, percent,
                 diff->fail_over_percent);
        return true;
    }
    return false;
}

static bool write_results(struct diff *diff, struct comparison *comparison, struct error *error)
{
    struct output output;
    if (diff->output) {
        if (!catalog_protect(diff->output, error) || !output_open(diff->output, &output, error))
            return false;
        bool is_whole = true;
        if (format_of_path(diff->output) == FORMAT_HTML)
            is_whole = html_write_comparison(comparison, output.stream, error);
        else
            flamegraph_write_comparison(comparison, output.stream);
        if (!output_close(&output, is_whole, error))
            return false;
        if (text_equal(diff->output, "-"))
            return true;
    }
    if (!diff->json) {
        comparison_print(comparison, diff->top < 0 ? DEFAULT_ROWS : (size_t)diff->top);
        return fflush(stdout) == 0 || FAIL(error, "cannot write standard output: %m");
    }
    cJSON *json = comparison_to_json(comparison, MAX(diff->top, 0));

    bool is_written = json_write(json, NULL, error);
    cJSON_Delete(json);
    return is_written;
}

static bool compare(struct profile *after, void *context, struct error *error)
{
    struct diff *diff = context;
    struct comparison comparison;
    diff->profiles[AFTER] = after;
    bool is_done = comparison_init(&comparison, diff->profiles, diff->basis,
                                   diff->both.state != STATE_NOT_GIVEN, error) &&
                   write_results(diff, &comparison, error);
    diff->has_grown =
        is_done && diff->fail_over_percent >= 0 &&
        (check_growth(diff, &comparison, comparison.functions.items, comparison.functions.count) ||
         check_growth(diff, &comparison, comparison.tasks.items, comparison.tasks.count) ||
         check_growth(diff, &comparison, &comparison.whole, 1));
    comparison_fini(&comparison);
    return is_done;
}

static bool open_the_other(struct profile *before, void *context, struct error *error)
{
    (void)error;
    struct diff *diff = context;
    diff->profiles[BEFORE] = before;
    diff->later_status = reader_run(diff->command, &diff->sides[AFTER], compare, diff);
    return true;
}

// clang-format off
#define SIDE_OPTIONS(letter, selection)                                                            \
    {letter "-node", 0, "NAME", "as --node, for this side alone", true, .texts = &(selection).nodes},\
    {letter "-pid", 0, "PID", "as --pid", true, .integers = &(selection).pids, .min = 1,           \
     .max = INT32_MAX},                                                                            \
    {letter "-label", 0, "KEY=VALUE", "as --label", true, .texts = &(selection).labels},           \
    {letter "-job", 0, "NAME", "as --job", true, .texts = &(selection).jobs},                      \
    {letter "-rank", 0, "N", "as --rank", true, .texts = &(selection).ranks},                      \
    {letter "-task", 0, "GLOB", "as --task", true, .text = &(selection).task},                     \
    {letter "-from", 0, "T", "as --from", true, .moment = &(selection).from},                      \
    {letter "-to", 0, "T", "as --to", true, .moment = &(selection).to}
// clang-format on

int command_diff(char **argv)
{
    struct diff diff = {.both = READER_FLAGS_INIT,
                        .own = {READER_FLAGS_INIT, READER_FLAGS_INIT},
                        .top = -1,
                        .basis = ANY_BASIS,
                        .fail_over_percent = -1};
    const struct option_spec options[] = {
        {"at", 0, "T", "compare what came before T with what came after", true, .moment = &diff.at},
        {"per", 0, "WHAT", "what is taken to be equal (default: as the runs suggest)", true,
         .choice = &diff.basis, .choices = basis_names},
        {"fail-over", 0, "PERCENT", "exit with 1 if anything grew by more of A's time", true,
         .decimal = &diff.fail_over_percent, .max = 100000, .unit = "%"},
        {"output", 'o', "FILE", "also write a page if FILE ends in .html, or else an SVG", true,
         .text = &diff.output},
        {"top", 0, "N", "show N rows, or all for 0 (default 10; all in JSON)", true,
         .integer = &diff.top, .max = INT32_MAX},
        {"json", 0, NULL, "print JSON", true, .flag = &diff.json},
        SELECTOR_OPTIONS(&diff.both,
                         "compare all time in this state (default: the job's own time)"),
        SIDE_OPTIONS("a", diff.own[BEFORE].selection),
        SIDE_OPTIONS("b", diff.own[AFTER].selection),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl diff",
        .usage = "RUN_A [RUN_B] [OPTION]...",
        .about = "Shows what grew and shrank from A to B, by task and function.\n"
                 "With one run, --b-node, --b-pid or --b-label sets a part against the rest.",
        .options = options,
        .argument = &diff.both.run,
        .argument_name = "RUN_A",
        .more_arguments = &diff.more_runs,
    };
    int status;
    diff.command = &command;
    if (options_parse(&command, argv, &status)) {
        const char *complaint = choose_sides(&diff);
        status = complaint ? options_complain(&command, complaint)
                           : reader_run(&command, &diff.sides[BEFORE], open_the_other, &diff);
    }
    array_fini(&diff.more_runs);
    reader_flags_fini(&diff.both);
    reader_flags_fini(&diff.own[BEFORE]);
    reader_flags_fini(&diff.own[AFTER]);
    return diff.has_grown ? EXIT_FAILED : diff.later_status ? diff.later_status : status;
}
