// The traces that PyTorch's profiler writes: Chrome's JSON, gzipped or not.
//
// The fields that say when and whose a trace is may follow its events, so it is read twice. Each
// call does a small piece of that, and memory does not grow with the file.
#pragma once

#include "model/sample.h"
#include "trace/json_stream.h"

// How readers learn that a run has one. It is a notice of a node's.
#define TRACE_NOTICE                                                                      \
    "has a trace from PyTorch's profiler, which slows a job while it runs; see 'profctl " \
    "report --by operator' and '--by kernel'"

enum trace_status {
    TRACE_BUSY,
    TRACE_SURVEYED, // comes once, before any event
    TRACE_EVENT,
    TRACE_ENDED,
    TRACE_FAILED,
};

struct torch_trace {
    // Once it is surveyed. Times are real ones.
    int64_t start_ns, end_ns;
    uint32_t pid; // of the host's events, or 0
    int64_t rank; // or -1
    char host[256];
    size_t event_count;

    struct json_stream stream;
    enum {
        AT_START,
        IN_FIELDS,
        IN_EVENTS,
    } place;
    bool is_surveyed;
    int64_t base_ns;
    struct buffer name, details;
};

// It owns the descriptor.
struct torch_trace *torch_trace_create(int fd);
void torch_trace_destroy(struct torch_trace *trace);

// An event has no process, and its texts last until the next call.
enum trace_status torch_trace_read(struct torch_trace *trace, struct event *event,
                                   struct error *error);
