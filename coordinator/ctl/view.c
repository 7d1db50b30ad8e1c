#include "ctl/commands.h"

#include "common/log.h"
#include "ctl/reader.h"
#include "web/viewer.h"

#include <signal.h>

struct view_flags {
    struct reader_flags reader;
    text_list more_runs;
    int64_t port;
};

// The profile only shows that the run opens: each request reads it anew.
static bool serve(struct profile *profile, void *context, struct error *error)
{
    const struct view_flags *flags = context;
    const char *first = flags->reader.run;
    struct viewed_runs runs = {{first, flags->more_runs.count ? *flags->more_runs.items : first},
                               flags->reader.selection};
    if (flags->more_runs.count) {
        struct profile other;
        bool opens = profile_open(&other, runs.paths[1], runs.selection, error);
        profile_fini(&other);
        if (!opens)
            return false;
    } else {
        // In a live run, a time such as -10m would move.
        runs.selection = profile->selection;
        runs.selection.from = runs.selection.to = (struct moment){0};
    }

    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigprocmask(SIG_BLOCK, &interrupts, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct viewer *viewer;
    bool is_serving = viewer_create(runs, (int)flags->port, &viewer, error);
    if (is_serving) {
        log_line("open this address, from another machine through 'ssh -L'; Ctrl-C ends it");
        puts(viewer_url(viewer));
        fflush(stdout);
        sigwait(&interrupts, &(int){0});
    }
    viewer_destroy(viewer);
    return is_serving;
}

int command_view(char **argv)
{
    struct view_flags flags = {READER_FLAGS_INIT, .port = 0};
    const struct option_spec options[] = {
        {"port", .value_name = "PORT", .integer = &flags.port, .max = UINT16_MAX,
         .help = "listen on this port of loopback (default: a free one)"},
        SELECTOR_OPTIONS(&flags.reader, "only time in this state (default all)"),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl view",
        .usage = "RUN [OTHER_RUN] [OPTION]...",
        .about = "Serves a run to the browser, at full detail, and live while it goes on.\n"
                 "With two, it opens on what changed from the first to the second.",
        .options = options,
        .argument = &flags.reader.run,
        .argument_name = "RUN",
        .more_arguments = &flags.more_runs,
    };
    int status;
    if (options_parse(&command, argv, &status)) {
        reader_select_state(&flags.reader);
        status = flags.more_runs.count > 1 ? options_complain(&command, "give one run or two")
                                           : reader_run(&command, &flags.reader, serve, &flags);
    }
    array_fini(&flags.more_runs);
    reader_flags_fini(&flags.reader);
    return status;
}
