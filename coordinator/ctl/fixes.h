// Which problems of one run the next one still has, and what that saved.
#pragma once

#include "findings/comparison.h"

#include <cjson/cJSON.h>

// An array of findings, each with its `status`: "gone", "remains" or "new". It is the caller's.
cJSON *fixes_to_json(struct comparison *comparison);
// Of the two sides' elapsed times, if those are of whole runs; or else 0.
double fixes_saved_seconds(const struct comparison *comparison);
void fixes_print(struct comparison *comparison);
