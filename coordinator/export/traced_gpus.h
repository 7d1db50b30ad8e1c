// How each traced GPU spent its time, and what its host did while it was idle.
#pragma once

#include "query/profile.h"

#include <cjson/cJSON.h>

// Adds the array "gpus", if the profile has traces. docs/training.md lists its fields.
void json_add_traced_gpus(cJSON *object, struct profile *profile);
