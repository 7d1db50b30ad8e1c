#include "ctl/commands.h"

#include "common/log.h"
#include "common/text.h"
#include "ctl/reader.h"
#include "export/export.h"
#include "query/coverage.h"

#include <unistd.h>

struct export_flags {
    struct reader_flags reader;
    int format, split;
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

static bool write_split(struct profile *profile, struct export_flags *flags, struct error *error)
{
    const char *folder = flags->output ? flags->output : ".";
    struct arena arena = {0};
    text_list names = {0};
    bool is_written =
        export_by_process(flags->format, profile, &flags->options, folder, &arena, &names, error);
    for (size_t i = 0; is_written && i < names.count; i++)
        printf("%s/%s\n", folder, names.items[i]);
    array_fini(&names);
    arena_fini(&arena);
    return is_written;
}

static bool write_export(struct profile *profile, void *context, struct error *error)
{
    struct export_flags *flags = context;
    int64_t asked_ns = flags->options.resolution_ns;
    log_partial_coverage(profile);
    bool is_written = flags->split ? write_split(profile, flags, error)
                                   : export_to_file(flags->format, profile, &flags->options,
                                                    flags->output, error);
    if (is_written && flags->options.resolution_ns != asked_ns)
        log_line("thinned to a sample every %.3g s, so that its viewer opens it; select a part, or "
                 "add --full",
                 seconds_from_ns(flags->options.resolution_ns));
    return is_written;
}

// Null if the flags go together.
static const char *complete_flags(struct export_flags *flags)
{
    bool is_to_stdout = !flags->output || text_equal(flags->output, "-");
    reader_select_state(&flags->reader);
    if (flags->format < 0 && !flags->split && !is_to_stdout)
        flags->format = format_of_path(flags->output);
    if (flags->format < 0)
        return is_to_stdout || flags->split
                   ? "--format is missing"
                   : "--format is missing, and the file's name does not say";
    if (flags->split && flags->output && is_to_stdout)
        return "--split writes many files, so -o must name a folder";
    if (is_to_stdout && !flags->split && isatty(STDOUT_FILENO) &&
        (formats[flags->format].write == export_perfetto ||
         formats[flags->format].write == export_otlp ||
         formats[flags->format].write == export_pprof))
        return "this format is not text; name a file with -o";
    if (flags->options.metric != METRIC_TIME && !formats[flags->format].has_metrics)
        return "--metric is for profiles; this format has them all anyway";
    return NULL;
}

int command_export(char **argv)
{
    struct export_flags flags = {READER_FLAGS_INIT, .format = -1};
    const struct option_spec options[] = {
        {"format", .value_name = "FORMAT", .choice = &flags.format, .choices = format_names,
         .help = "what to write (default: as the file's name says)"},
        METRIC_OPTION(&flags.options.metric),
        {"output", 'o', "FILE", "write to FILE (default: standard output)", true,
         .text = &flags.output},
        {"group", .value_name = "LIST", .choice_set = &flags.options.groups, .choices = group_names,
         .help = "put these in front of each stack", .never_from_environment = true},
        {"resolution", .value_name = "T", .duration_ns = &flags.options.resolution_ns,
         .help = "thin a timeline to a sample every T", .never_from_environment = true},
        {"full", .flag = &flags.options.is_full,
         .help = "keep every sample, though no viewer may open it", .never_from_environment = true},
        SPLIT_OPTION(&flags.split),
        SELECTOR_OPTIONS(&flags.reader, "only time in this state (default all)"),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl export",
        .usage = "RUN [--format FORMAT] [-o FILE] [OPTION]...",
        .about = "Writes a run, finished or not, in another tool's format.",
        .options = options,
        .argument = &flags.reader.run,
        .argument_name = "RUN",
    };
    int status;
    if (options_parse(&command, argv, &status)) {
        const char *complaint = complete_flags(&flags);
        status = complaint ? options_complain(&command, complaint)
                           : reader_run(&command, &flags.reader, write_export, &flags);
    }
    reader_flags_fini(&flags.reader);
    return status;
}
