// A profile in other tools' formats. A new one is a file here, and a row in export.c.
#pragma once

#include "query/metrics.h"
#include "query/scan.h"

#include <cjson/cJSON.h>
#include <stdio.h>

// The named labels follow these.
enum group {
    GROUP_NODE = 1 << 0,
    GROUP_PROCESS = 1 << 1,
    GROUP_THREAD = 1 << 2,
    GROUP_TASK = 1 << 3,
    GROUP_FIRST_NAMED = 1 << 4,
};
extern const char *const group_names[]; // by bit, and ends with NULL

struct export_options {
    unsigned groups;
    int metric;            // an enum metric
    int64_t resolution_ns; // a timeline shows each thread as it was at each multiple; 0 for all
    const cJSON *findings; // for the page; null unless they are known already
    bool is_full;          // however large that makes it
};

// The caller checks the profile, and the stream for write errors.
typedef bool exporter(struct profile *profile, const struct export_options *options, FILE *stream,
                      struct error *error);
MUST_CHECK exporter export_chrome, export_flamegraph, export_html, export_otlp, export_perfetto,
    export_pprof, export_raw, export_speedscope, export_tasks_csv;

struct format {
    exporter *write;
    bool has_metrics;
    size_t viewer_limit;     // of a timeline, in bytes
    const char *suffixes[4]; // of its files' names; we use the first
};

enum {
    FORMAT_PERFETTO,
    FORMAT_HTML
};
extern const char *const format_names[]; // ends with NULL
extern const struct format formats[];
int format_of_path(const char *path); // -1 if it does not say

extern const char *const split_names[]; // ends with NULL
// clang-format off
#define SPLIT_OPTION(split)                                                 \
    {"split", .value_name = "BY", .choice = (split), .choices = split_names, \
     .help = "export a file for each process"}
// clang-format on

// The file appears only if it is whole. A null path is stdout. Unless the options choose, sets the
// resolution that keeps a timeline within what its viewer opens.
MUST_CHECK bool export_to_file(int format, struct profile *profile, struct export_options *options,
                               const char *path, struct error *error);
// A file for each process. Adds their names, which live in `arena`, and leaves the coarsest
// resolution in the options.
MUST_CHECK bool export_by_process(int format, struct profile *profile,
                                  struct export_options *options, const char *folder,
                                  struct arena *arena, text_list *names, struct error *error);

// To a multiple of the resolution.
static inline int64_t export_round_up(const struct export_options *options, int64_t time_ns)
{
    int64_t step_ns = MAX(options->resolution_ns, MICROSECOND);
    return (time_ns + step_ns - 1) / step_ns * step_ns;
}
