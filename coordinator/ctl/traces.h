// What traces add to a report.
#pragma once

#include "query/ranking.h"

#include <cjson/cJSON.h>

// By operator or by kernel. A limit of 0 is none.
void traces_print_ranking(const struct ranking *ranking, size_t limit);
// The object's array "gpus", if it has one.
void traces_print_gpus(const cJSON *object);
