// Takes one census on a thread of its own, so that the ticks go on.
#pragma once

#include "discovery/program.h"
#include "heap/census.h"

struct census_worker;

// It keeps nothing of the program's. Null, with errno set, if no thread can be had.
struct census_worker *census_worker_start(const struct program *program,
                                          const struct labels *user_labels,
                                          struct census_settings settings);
// Cancels the census if it is not done.
void census_worker_destroy(struct census_worker *worker);

bool census_worker_is_done(const struct census_worker *worker);
int64_t census_worker_cpu_ns(const struct census_worker *worker); // so far
// Once it is done. The census lasts as long as the worker; on failure it is null.
const Wire__Census *census_worker_result(const struct census_worker *worker, struct error *error);
