// Adds a trace from PyTorch's profiler to a recording, as if an agent had delivered its events.
#pragma once

#include "store/recording.h"
#include "trace/torch_trace.h"

// Reads it through once. Destroy `*trace` either way.
MUST_CHECK bool trace_import_open(const char *path, struct torch_trace **trace,
                                  struct error *error);

// If the run has sampled the trace's process at that time, by its pid or else its rank, the events
// become that one's. Otherwise they get a process and a node of their own. It commits.
MUST_CHECK bool trace_import(struct recording *recording, const struct run *run, const char *path,
                             struct torch_trace *trace, struct error *error);
