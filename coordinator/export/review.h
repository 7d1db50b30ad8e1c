// What a service keeps of a job: its findings, and how it fared at the end of the selection.
// docs/service.md lists the fields.
#pragma once

#include "query/profile.h"

#include <cjson/cJSON.h>

// The caller owns it. `seen` is the time in which the job was sampled.
cJSON *review_create(struct profile *profile, struct time_range *seen);
