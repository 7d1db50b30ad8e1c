#include "ctl/commands.h"

#include "ctl/reader.h"
#include "export/rows.h"

static bool write_rows(struct profile *profile, void *kind, struct error *error)
{
    return rows_write(profile, *(int *)kind, stdout, error) &&
           ((fflush(stdout) == 0 && !ferror(stdout)) ||
            FAIL(error, "cannot write standard output: %m"));
}

int command_rows(char **argv)
{
    struct reader_flags flags = READER_FLAGS_INIT;
    int kind = 0;
    const struct option_spec options[] = {
        {"of", .value_name = "WHAT", .choice = &kind, .choices = row_kind_names,
         .help = "what a row is (default samples)", .never_from_environment = true},
        SELECTOR_OPTIONS(&flags, "only time in this state (default all)"),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl rows",
        .usage = "RUN [OPTION]...",
        .about = "Writes a run's samples, tasks or counters as JSON, an object on each line.",
        .options = options,
        .argument = &flags.run,
        .argument_name = "RUN",
    };
    int status;
    if (options_parse(&command, argv, &status)) {
        reader_select_state(&flags);
        status = reader_run(&command, &flags, write_rows, &kind);
    }
    reader_flags_fini(&flags);
    return status;
}
