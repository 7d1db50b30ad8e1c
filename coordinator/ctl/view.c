#include "ctl/commands.h"

#include "common/log.h"
#include "ctl/afar.h"
#include "ctl/reader.h"
#include "web/viewer.h"

#include <signal.h>

struct view_flags {
    struct reader_flags reader;
    text_list more_runs;
    int64_t port;
};

static bool serve(struct viewed_runs runs, int port, struct error *error)
{
    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigprocmask(SIG_BLOCK, &interrupts, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct viewer *viewer;
    bool is_serving = viewer_create(runs, port, &viewer, error);
    if (is_serving) {
        log_line("open this address, from another machine through 'ssh -L'; Ctrl-C ends it");
        puts(viewer_url(viewer));
        fflush(stdout);
        sigwait(&interrupts, &(int){0});
    }
    viewer_destroy(viewer);
    return is_serving;
}

// The profile only shows that the run opens: each request reads it anew.
static bool serve_runs(struct profile *profile, void *context, struct error *error)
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
    } else if (!profile->run.is_continuous) {
        // In a live run, a time such as -10m would move.
        runs.selection = profile->selection;
        runs.selection.from = runs.selection.to = (struct moment){0};
    }

    return serve(runs, (int)flags->port, error);
}

// For the `profctl view` of another machine. It is not among the documented commands.
int command_answer(char **argv)
{
    const char *run = NULL, *question = "";
    const struct command_spec command = {
        .name = "profctl answer",
        .usage = "RUN --question QUERY",
        .about = "Writes the data that the page asks for.",
        .options =
            (struct option_spec[]){{"question", .text = &question, .never_from_environment = true},
                                   {0}},
        .argument = &run,
        .argument_name = "RUN"};
    int status;
    if (!options_parse(&command, argv, &status))
        return status;
    struct buffer body = {0};
    struct error error;
    status = answer_write(&(struct viewed_runs){{run, run}, SELECT_EVERYTHING}, question,
                          (struct progress){0}, &body, &error)
                 ? EXIT_DONE
                 : EXIT_UNANSWERED;
    if (status == EXIT_DONE)
        fwrite(body.bytes, 1, body.size, stdout);
    else
        fputs(error.text, stderr);
    buffer_fini(&body);
    return status;
}

static int view(const struct command_spec *command, struct view_flags *flags)
{
    const char *run = flags->reader.run;
    struct error error;
    if (flags->more_runs.count > !run_is_remote(run))
        return options_complain(command, "give one run or two, or one coordinator");
    if (!run_is_remote(run))
        return reader_run(command, &flags->reader, serve_runs, flags);
    if (selection_is_narrowed(&flags->reader.selection))
        return options_complain(command, "with a coordinator, select in the page");
    struct remote *remote;
    int status = afar_open(&(char *){NULL}, run, &remote);
    if (remote)
        remote_close(remote);
    return status != EXIT_DONE ? status
           : serve((struct viewed_runs){{run, run}, SELECT_EVERYTHING}, (int)flags->port, &error)
               ? EXIT_DONE
               : log_failure(&error, EXIT_FAILED);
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
        status = view(&command, &flags);
    }
    array_fini(&flags.more_runs);
    reader_flags_fini(&flags.reader);
    return status;
}
