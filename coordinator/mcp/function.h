// One function's share of a profile: who calls it, what it calls, and its lines.
#pragma once

#include "mcp/tool.h"

// Its amounts are in the metric's stored unit.
struct place {
    struct frame frame;
    double self, total, waiting; // the last is a part of the total
    size_t last_row;             // plus 1, so that recursion counts once
};

// Zeroed is empty.
struct places {
    struct intern frames;
    ARRAY(struct place) list; // the greatest total first
};

struct function {
    struct profile *profile;
    enum metric metric;
    unsigned states;
    struct places matches; // of the name; the first is this function
    struct places callers, lines;
    struct places callees; // each with the line of its call, which is in this function
};

// From the call's function, file, metric and state. Finish it either way.
MUST_CHECK bool function_init(struct function *function, const struct call *call,
                              struct error *error);
void function_fini(struct function *function);

bool function_is_on_stack(const struct function *function, uint32_t stack);
void function_add_amounts(const struct function *function, const struct place *place,
                          cJSON *object);
// Its totals, and after the caller's own tables, any other functions that match.
void function_describe(const struct function *function, struct answer *answer);
