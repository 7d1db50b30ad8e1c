#include "ctl/commands.h"

#include "analysis/coverage.h"
#include "ctl/reader.h"
#include "export/export.h"

struct export_flags {
    struct reader_flags reader;
    int format;
    const char *output;
    struct export_options options;
};

// Few formats have a place for this, and totals over unlike times would mislead.
static void log_partial_coverage(const struct profile *profile)
{
    struct coverage coverage;
    coverage_init(&coverage, profile);
    bool is_partial = coverage.covered < coverage.selected || profile->run.forgotten_ns;
    for (size_t i = 0; i < coverage.count; i++)
        is_partial |= coverage.nodes[i].covered_ns && !coverage_is_throughout(&coverage, i);
    struct buffer text = {0};
    if (is_partial && coverage.covered)
        coverage_describe(&coverage, profile, &text);
    fputs(buffer_text(&text), stderr);
    buffer_fini(&text);
    coverage_fini(&coverage);
}

static bool write_export(struct profile *profile, void *context, struct error *error)
{
    const struct export_flags *flags = context;
    log_partial_coverage(profile);
    return export_to_file(format_exporter(flags->format), profile, &flags->options, flags->output,
                          error);
}

int command_export(char **argv)
{
    struct export_flags flags = {READER_FLAGS_INIT, .format = -1};
    const struct option_spec options[] = {
        {"format", .value_name = "FORMAT", .choice = &flags.format, .choices = format_names,
         .help = "the merged timeline, a profile for each thread, folded stacks, or tasks"},
        METRIC_OPTION(&flags.options.metric),
        {"output", 'o', "FILE", "write to FILE (default: standard output)", true,
         .text = &flags.output},
        {"group", .value_name = "LIST", .choice_set = &flags.options.groups, .choices = group_names,
         .help = "put these in front of each stack", .never_from_environment = true},
        {"resolution", .value_name = "T", .duration_ns = &flags.options.resolution_ns,
         .help = "chrome: thin the timeline to a sample every T", .never_from_environment = true},
        SELECTOR_OPTIONS(&flags.reader, "only time in this state (default all)"),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl export",
        .usage = "RUN --format FORMAT [OPTION]...",
        .about = "Writes a run, finished or not, in another tool's format.",
        .options = options,
        .argument = &flags.reader.run,
        .argument_name = "RUN",
    };
    int status;
    if (options_parse(&command, argv, &status)) {
        if (flags.reader.state != STATE_NOT_GIVEN)
            flags.reader.selection.states = states_of_choice(flags.reader.state);
        if (flags.format < 0)
            status = options_complain(&command, "--format is missing");
        else if (flags.options.metric != METRIC_TIME && !format_has_metrics(flags.format))
            status = options_complain(
                &command, "--metric is for raw and speedscope; this format has them all anyway");
        else
            status = reader_run(&command, &flags.reader, write_export, &flags);
    }
    reader_flags_fini(&flags.reader);
    return status;
}
