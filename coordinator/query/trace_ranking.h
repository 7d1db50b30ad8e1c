// The rows of a ranking by operator or by kernel.
#pragma once

#include "query/ranking.h"

// Fills in the rows and sums, unsorted, and chooses the metric: GPU time if there is any.
void trace_ranking_fill(struct ranking *ranking, struct profile *profile);
