// A service's health and its running jobs, in Prometheus's text format. docs/service.md lists the
// series.
#pragma once

#include "push/otlp_push.h"
#include "store/recording.h"

// What only this process knows.
struct service_counts {
    int64_t batches, samples; // received
    int64_t limit_bytes;
    const struct otlp_push *otlp; // or null
};

// Appends them.
void metrics_write(struct recording *recording, struct service_counts counts, int64_t now_ns,
                   struct buffer *text);
