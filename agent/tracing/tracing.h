// Carries out one order to trace: asks the chosen processes, waits for the files that they write,
// and records those files' events a few at a time.
#pragma once

#include "sampling/sampler.h"

// The sampler must outlive it.
struct tracing *tracing_create(struct sampler *sampler, const Wire__TraceOrder *order);
void tracing_destroy(struct tracing *tracing);

int tracing_socket(const struct tracing *tracing); // or -1
void tracing_answer(struct tracing *tracing);      // when that is readable

// Call it after each tick. Null until it has finished; the report lasts as long as the tracing.
Wire__TraceReport *tracing_run(struct tracing *tracing);
