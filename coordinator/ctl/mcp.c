#include "ctl/commands.h"

#include "common/log.h"
#include "ctl/reader.h"
#include "mcp/server.h"

// A wrong path should show when the assistant starts us, and not at its first question.
static bool can_open(const char *run, struct error *error)
{
    struct profile profile;
    bool is_open = profile_open(&profile, run, SELECT_EVERYTHING, error);
    profile_fini(&profile);
    return is_open;
}

static int serve(const struct mcp_runs *runs)
{
    struct error error;
    return can_open(runs->paths[0], &error) &&
                   (!runs->paths[1] || can_open(runs->paths[1], &error)) &&
                   mcp_serve(runs, stdin, stdout, &error)
               ? EXIT_DONE
               : log_failure(&error, EXIT_FAILED);
}

int command_mcp(char **argv)
{
    struct mcp_runs runs = {0};
    text_list more_runs = {0};
    const struct option_spec options[] = {OWN_OPTION(&runs.own), {0}};
    const struct command_spec command = {
        .name = "profctl mcp",
        .usage = "RUN [OTHER_RUN] [OPTION]...",
        .about =
            "Answers a coding assistant's questions about a run, by the Model Context Protocol "
            "on\nstandard input and output. It only reads.",
        .options = options,
        .argument = &runs.paths[0],
        .argument_name = "RUN",
        .more_arguments = &more_runs,
    };
    int status;
    if (options_parse(&command, argv, &status)) {
        runs.paths[1] = more_runs.count ? *more_runs.items : NULL;
        status =
            more_runs.count > 1 ? options_complain(&command, "give one run or two") : serve(&runs);
    }
    array_fini(&more_runs);
    array_fini(&runs.own);
    return status;
}
