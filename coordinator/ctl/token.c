#include "ctl/commands.h"

#include "common/log.h"
#include "common/options.h"
#include "link/token.h"

#include <stdio.h>

int command_token(char **argv)
{
    const char *file = NULL;
    const struct option_spec options[] = {TOKEN_FILE_OPTION(&file), {0}};
    const struct command_spec command = {
        .name = "profctl token",
        .usage = "[OPTION]...",
        .about = "Prints the token that a coordinator started here uses, creating it if need be.\n"
                 "Agents and profctl elsewhere need it in PROFCOORD_TOKEN or a --token-file.",
        .options = options,
    };
    int status;
    if (!options_parse(&command, argv, &status))
        return status;
    struct token token;
    struct error error;
    enum token_search search = token_find_or_create(file, &token, &error);
    if (search != TOKEN_FOUND)
        return log_failure(&error, search == TOKEN_INVALID ? EXIT_USAGE : EXIT_FAILED);
    return puts(token.text) < 0 || fflush(stdout) != 0 ? EXIT_FAILED : EXIT_DONE;
}
