// A comparison as the JSON of `profctl diff`.
#pragma once

#include "findings/comparison.h"

#include <cjson/cJSON.h>

// A limit of 0 is all rows. The caller owns the result.
cJSON *comparison_to_json(struct comparison *comparison, size_t limit);
const char *change_verdict(const struct comparison *comparison, const struct change *change);
