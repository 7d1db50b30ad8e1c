// What a live run has been doing in its last few seconds, for `profctl top`. docs/cli.md lists the
// fields.
#pragma once

#include "query/profile.h"

#include <cjson/cJSON.h>

// Narrows the profile to that time. The caller owns the result. Null on failure.
cJSON *top_snapshot_create(struct profile *profile, struct error *error);
