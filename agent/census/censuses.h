// Chooses the processes whose heaps to count, one at a time: those that a user has asked for, and
// within the CPU budget, those that grow or near their limits.
#pragma once

#include "sampling/sampler.h"

// The sampler must outlive it.
struct censuses *censuses_create(struct sampler *sampler, bool is_automatic);
void censuses_destroy(struct censuses *censuses);

// Replaces any order that is not finished.
void censuses_order(struct censuses *censuses, const Wire__HeapOrder *order);
// Call it after each tick, and every CENSUS_POLL_NS while it is busy. Returns an order's report
// once, which lasts until the next call; or null.
Wire__HeapReport *censuses_run(struct censuses *censuses);
bool censuses_is_busy(const struct censuses *censuses);

#define CENSUS_POLL_NS (20 * MILLISECOND)
