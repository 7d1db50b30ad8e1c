// The counters in `profctl report`, after a scan.
#pragma once

#include "query/ranking.h"

#include <cjson/cJSON.h>

// Tables of the GPUs, and of the processes or else the nodes, each cut to `limit` rows unless 0.
void counters_print(const struct profile *profile, enum rank_by by, size_t limit);
void counters_add_json(const struct profile *profile, cJSON *array);
// A line on the CPU time of the job's processes that are not Python, if it has any.
void counters_print_engines(const struct profile *profile);
