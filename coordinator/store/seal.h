// Sums a closed segment into its totals, and into the plain tables. Readers do without both, only
// more slowly.
#pragma once

#include "store/recording.h"

struct seal;

// Of the oldest closed segment, or null if there is none.
struct seal *seal_begin(struct recording *recording);
// The dear part. It does not touch the recording, so any thread may do it.
void seal_compute(struct seal *seal);
// Stores and frees it.
void seal_finish(struct seal *seal, struct recording *recording);

int64_t seal_count_waiting(struct recording *recording);
