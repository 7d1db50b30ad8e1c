// Sends each leaf window to an OpenTelemetry collector once it is closed, on a worker thread.
#pragma once

#include "common/base.h"

#include <uv.h>

struct otlp_push;

struct otlp_push_counts {
    int64_t windows, failures; // since this program started
    int64_t skipped_windows;   // that were refused, or dropped before they could be sent
    int64_t lag_ns;            // from the end of the oldest window that waits; or 0
};

MUST_CHECK bool otlp_push_check_url(const char *url, struct error *error);

// Both texts must outlive it. The other calls take null, and then do nothing.
struct otlp_push *otlp_push_create(uv_loop_t *loop, const char *folder, const char *url);
void otlp_push_destroy(struct otlp_push *push); // once it has halted

// Call it a few times a second, with the run's time.
void otlp_push_run(struct otlp_push *push, int64_t now_ns);
// Begins no more. True once no thread has work of its.
bool otlp_push_halt(struct otlp_push *push);
// After the run has been finished, on any thread: sends what is left, unless the collector fails.
void otlp_push_finish(struct otlp_push *push);
struct otlp_push_counts otlp_push_counts(const struct otlp_push *push);
