// Sums of what was recorded. They also give the profile's totals, which query.h declares.
#pragma once

#include "query/query.h"

// As query_run(), with further facts that are not in the store. Those may be null.
void sums_collect(struct profile *profile, const struct query *query, struct facts *more,
                  struct aggregate *answer);
