#include "ctl/commands.h"

#include "common/options.h"

int command_mcp(char **argv)
{
    const struct command_spec command = {.name = "profctl mcp",
                                         .usage = "RUN",
                                         .about = "Serves MCP.",
                                         .options = (struct option_spec[]){{0}}};
    int status;
    return options_parse(&command, argv, &status) ? 1 : status;
}
