#include "ctl/commands.h"

#include "common/log.h"
#include "common/options.h"
#include "common/text.h"
#include "link/token.h"

#include <stdio.h>

int command_token(char **argv)
{
    const char *file = NULL;
    bool wants_read_only = false;
    const struct option_spec options[] = {
        TOKEN_FILE_OPTION(&file),
        {"read-only", .help = "print the token that can look, but not stop, change or add",
         .flag = &wants_read_only, .never_from_environment = true},
        {0},
    };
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
    struct token token, read_only;
    struct error error;
    enum token_search search = token_find_or_create(file, &token, &error);
    if (search != TOKEN_FOUND)
        return log_failure(&error, search == TOKEN_INVALID ? EXIT_USAGE : EXIT_FAILED);
    if (wants_read_only && text_starts_with(token.text, READ_ONLY_PREFIX)) {
        error_format(&error, "this token is read-only already; run this where the main one is");
        return log_failure(&error, EXIT_USAGE);
    }
    token_derive_read_only(&token, &read_only);
    return puts(wants_read_only ? read_only.text : token.text) < 0 || fflush(stdout) != 0
               ? EXIT_FAILED
               : EXIT_DONE;
}
