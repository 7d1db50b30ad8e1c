// OpenTelemetry's profiles, as requests to a collector. docs/otlp.md describes them.
#pragma once

#include "export/otlp_samples.h"

// Appends a request that has the samples from `first` on, and returns the first that it lacks. It
// ends with the stack that takes it past `enough_bytes`, so no stack is in two requests.
size_t otlp_write_request(const struct otlp_samples *samples, size_t first, size_t enough_bytes,
                          struct buffer *request);
