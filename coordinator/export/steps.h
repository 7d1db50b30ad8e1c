// Training steps as JSON. docs/training.md lists the fields.
#pragma once

#include "query/steps.h"

#include <cjson/cJSON.h>

// Loads their phases. The caller owns the result.
cJSON *steps_describe(struct steps *steps, size_t slowest);
// Its rank, job, node and pid.
void json_add_rank(cJSON *object, const struct steps *steps, const struct rank_steps *rank);
// What to tell a user if there are no steps.
const char *steps_explain_absence(const struct profile *profile);
