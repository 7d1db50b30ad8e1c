#include "ctl/commands.h"

#include "common/log.h"
#include "ctl/new_run.h"
#include "ctl/reader.h"
#include "query/catalog.h"
#include "query/cut.h"

struct cut {
    struct reader_flags reader;
    struct run_flags flags;
    struct profile *profile;
    struct time_range time;
    int status;
};

static bool fill(struct recording *recording, struct run *run, void *context, struct error *error)
{
    const struct cut *cut = context;
    run->length_ns = cut->time.end_ns - cut->time.start_ns;
    return cut_write(cut->profile, cut->time, recording, error);
}

static bool write_run(struct profile *profile, void *context, struct error *error)
{
    struct cut *cut = context;
    struct time_range thin = catalog_thin_time(profile);
    if (thin.end_ns) {
        struct buffer times = {0};
        profile_label_times(profile, thin, &times);
        error_format(error,
                     "from %s only sums are kept; choose a time outside that, or export a page",
                     buffer_text(&times));
        buffer_fini(&times);
        return false;
    }
    cut->profile = profile;
    cut->time = cut_find_time(profile);
    if (cut->time.end_ns <= cut->time.start_ns)
        return FAIL(error, "no samples match");
    struct run run = profile->run;
    run.started_real_ns += cut->time.start_ns;
    run.started_monotonic_ns += cut->time.start_ns;
    cut->status = new_run_write(&run, &cut->flags, fill, cut);
    return true;
}

int command_cut(char **argv)
{
    struct cut cut = {READER_FLAGS_INIT, .flags = RUN_FLAGS_INIT};
    const struct option_spec options[] = {
        RESULT_OPTIONS(&cut.flags),
        SELECTOR_OPTIONS(&cut.reader, "only time in this state (default all)"),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl cut",
        .usage = "RUN [OPTION]...",
        .about = "Makes a run of its own from a job or a time, with nothing of the rest.",
        .options = options,
        .argument = &cut.reader.run,
        .argument_name = "RUN",
    };
    int status;
    struct error error;
    struct run_settings checked = run_settings_default();
    if (options_parse(&command, argv, &status)) {
        reader_select_state(&cut.reader);
        status = run_flags_apply(&cut.flags, &checked, &error)
                     ? reader_run(&command, &cut.reader, write_run, &cut)
                     : options_complain(&command, error.text);
    }
    reader_flags_fini(&cut.reader);
    return status ? status : cut.status;
}
