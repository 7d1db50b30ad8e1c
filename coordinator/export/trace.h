// The parts of a Chrome trace event, for the files that write the timeline.
#pragma once

#include "export/export.h"

struct trace {
    const struct profile *profile;
    const struct export_options *options;
    FILE *stream;
    bool has_events;
    ARRAY(bool) has_process; // by index
};

// A track is a thread's index, or from here on one of another kind.
#define FIRST_EXTRA_TRACK (1U << 28)
#define FIRST_NODE_PROCESS (1U << 28)

// Leaves the event's object open.
void trace_begin(struct trace *trace, char phase, uint32_t process, uint32_t track);
void trace_time(struct trace *trace, const char *field, int64_t time_ns);
void trace_text(struct trace *trace, const char *field, const char *text);
void trace_args(struct trace *trace, const char *labels);
void trace_end(struct trace *trace);

void trace_name_track(struct trace *trace, uint32_t process, uint32_t track, const char *name);
// Names every process that has an event, and frees the rest.
void trace_conclude(struct trace *trace);

// To a multiple of the resolution.
int64_t trace_round_up(const struct trace *trace, int64_t time_ns);
