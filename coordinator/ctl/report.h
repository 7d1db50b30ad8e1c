#pragma once

#include "analysis/ranking.h"

#include <stdio.h>

// The table of `profctl report`, cut to `limit` rows unless that is 0.
void report_print_table(const struct ranking *ranking, enum rank_by by, size_t limit, FILE *stream);
