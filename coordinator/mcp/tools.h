// The tools, as the results of MCP's two requests for them. Those are the caller's.
#pragma once

#include "mcp/arguments.h"

cJSON *tools_list(const struct mcp_runs *runs);
// Null if there is no such tool. It opens the run anew, which may have grown.
cJSON *tools_call(const struct mcp_runs *runs, const char *name, const cJSON *arguments);
