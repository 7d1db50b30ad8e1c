// A run's jobs, as the JSON of `profctl jobs`.
#pragma once

#include "query/profile.h"

#include <cjson/cJSON.h>

// An array, the oldest first, which the caller owns. Each has a `name` that --job takes. A
// continuous store gives its latest 1,000, with their reviews, unless a time or a job is selected.
cJSON *jobs_to_json(struct profile *profile);
