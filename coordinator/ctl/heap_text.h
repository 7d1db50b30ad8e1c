#pragma once

#include <cjson/cJSON.h>

// Prints the JSON of `profctl heap` for a terminal, with `top` rows in a table, or 0 for all.
void heaps_print(const cJSON *heaps, size_t top);
