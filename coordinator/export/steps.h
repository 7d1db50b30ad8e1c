// Training steps as JSON. docs/training.md lists the fields.
#pragma once

#include "query/steps.h"

#include <cjson/cJSON.h>

// The caller owns it.
cJSON *steps_to_json(struct profile *profile, size_t slowest);
// Its rank, job, node and pid.
void json_add_rank(cJSON *object, const struct steps *steps, const struct rank_steps *rank);
