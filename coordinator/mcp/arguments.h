// The tools' arguments. One table gives their schemas, and checks a call.
#pragma once

#include "query/profile.h"

#include <cjson/cJSON.h>

struct mcp_runs {
    const char *paths[2]; // the second may be null
    text_list own;        // as in a selection
};

enum argument {
    ARG_FUNCTION,
    ARG_FILE,
    ARG_BY,
    ARG_METRIC,
    ARG_STATE,
    ARG_A,
    ARG_B,
    ARG_AT,
    ARG_PER,
    // The selectors.
    ARG_RUN,
    ARG_JOB,
    ARG_RANK,
    ARG_NODE,
    ARG_PID,
    ARG_TASK,
    ARG_KEY,
    ARG_FROM,
    ARG_TO,

    ARG_OFFSET,
    ARG_LIMIT,
    ARG_COUNT,
};

#define ARG(name) (1U << ARG_##name)
#define PROCESS_SELECTORS (ARG(JOB) | ARG(RANK) | ARG(NODE) | ARG(PID))
#define TASK_SELECTORS (ARG(TASK) | ARG(KEY))
#define SELECTORS (ARG(RUN) | PROCESS_SELECTORS | TASK_SELECTORS | ARG(FROM) | ARG(TO))
#define PAGING (ARG(OFFSET) | ARG(LIMIT))

// What was not given is zeroed.
struct arguments {
    unsigned given;
    struct argument_value {
        const char *text; // of a choice, what follows its colon
        int64_t number;   // or the index of a choice
        struct moment moment;
        const struct arguments *side;
    } values[ARG_COUNT];
};

cJSON *arguments_describe(unsigned taken); // as a JSON Schema, which is the caller's
// The JSON may be null. The result lives in it and in `arena`.
MUST_CHECK bool arguments_parse(const cJSON *json, unsigned taken, struct arena *arena,
                                struct arguments *arguments, struct error *error);

// Its lists point into the arguments.
struct selection arguments_select(struct arguments *arguments, const struct mcp_runs *runs);
unsigned arguments_states(const struct arguments *arguments); // 0 if not given
const char *arguments_name_states(unsigned states);           // those of some choice
