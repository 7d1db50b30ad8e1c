// A ranking, for people and for programs. A limit of 0 is all rows.
#pragma once

#include "query/ranking.h"

#include <cjson/cJSON.h>
#include <stdio.h>

void ranking_print(const struct ranking *ranking, size_t limit, FILE *stream);
void ranking_print_states(const struct ranking *ranking, FILE *stream); // one line
void ranking_add_json(const struct ranking *ranking, size_t limit, cJSON *report);
