// The Model Context Protocol: JSON-RPC, with a message on each line. docs/mcp.md describes the
// tools.
#pragma once

#include "mcp/arguments.h"

#include <stdio.h>

// Answers one request after another, until the input ends.
MUST_CHECK bool mcp_serve(const struct mcp_runs *runs, FILE *input, FILE *output,
                          struct error *error);
