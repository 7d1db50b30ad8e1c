// The merged timeline, for the formats that draw one: a track for each thread, on which a call that
// lasts through many samples is one slice. Its task is the outermost slice, and what the thread was
// doing, if not running Python, the innermost. Processes and nodes have counters, and processes
// exact events and deaths.
#pragma once

#include "export/export.h"

// The formats know no hosts, so ids are our own. A node is a process too.
struct track {
    uint32_t pid;
    uint32_t id; // unlike every pid and every other track's; 0 for the process itself
};

enum track_kind {
    TRACK_THREAD,
    TRACK_EVENTS,
    TRACK_COUNTER
};

struct slice {
    const char *category, *name;
    const char *file; // these two are of a call
    uint32_t line;
    const char *details; // labels, or null
    uint64_t link;       // of an arrow; 0 for none
    bool starts_link;
};

// Each thing is named before it is used, and again if its name has changed by the end.
struct timeline_format {
    void (*name_process)(void *context, uint32_t pid, const char *name, const char *labels,
                         uint32_t order);
    void (*name_track)(void *context, struct track track, enum track_kind kind, const char *name);
    void (*begin)(void *context, struct track track, int64_t time_ns, const struct slice *slice);
    void (*end)(void *context, struct track track, int64_t time_ns);
    void (*whole)(void *context, struct track track, int64_t start_ns, int64_t end_ns,
                  const struct slice *slice);
    void (*mark)(void *context, uint32_t pid, int64_t time_ns, const struct slice *slice);
    void (*count)(void *context, struct track track, int64_t time_ns, const char *name,
                  double value);
};

MUST_CHECK bool timeline_write(struct profile *profile, const struct export_options *options,
                               const struct timeline_format *format, void *context,
                               struct error *error);
