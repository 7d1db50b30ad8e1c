// A comparison, for people and for programs. A limit of 0 is all rows.
#pragma once

#include "findings/comparison.h"

#include <cjson/cJSON.h>

void comparison_print(const struct comparison *comparison, size_t limit);
cJSON *comparison_to_json(const struct comparison *comparison, size_t limit); // the caller's
