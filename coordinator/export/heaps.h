// Censuses as the JSON of `profctl heap`.
#pragma once

#include "query/profile.h"

#include <cjson/cJSON.h>

#define MAX_HEAP_PROCESSES 256

cJSON *heaps_create(void); // with no process yet
// Where it has two censuses of a process, the second is given with its change.
void heaps_add_report(cJSON *heaps, const char *node, const Wire__HeapReport *report);
// Each process's largest, with its change since the first.
void heaps_add_profile(cJSON *heaps, struct profile *profile, size_t limit);
