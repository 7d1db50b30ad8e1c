// What the tools are given. A new one is a function here, and a row in tools.c.
#pragma once

#include "mcp/answer.h"
#include "mcp/arguments.h"
#include "query/metrics.h"

struct call {
    struct arguments arguments;
    struct profile *profiles[2]; // only a comparison has the second
    struct answer answer;
};

// The caller checks the profiles.
typedef bool tool(struct call *call, struct error *error);
MUST_CHECK tool tool_jobs, tool_findings, tool_top, tool_calls, tool_source, tool_steps, tool_heap,
    tool_diff;

// Gives each side of a comparison all its selectors. `is_the_rest` marks one that is to leave out
// the other's processes.
MUST_CHECK bool diff_choose_sides(const struct arguments *arguments, bool has_two_runs,
                                  struct arguments sides[2], bool is_the_rest[2],
                                  struct error *error);

// Adds PREFIXseconds or PREFIXbytes, from the metric's stored unit.
void json_add_amount(cJSON *object, const char *prefix, enum metric metric, double amount);
