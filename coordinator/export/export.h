// A profile in other tools' formats. A new one is a file here, and a row in export.c.
#pragma once

#include "analysis/totals.h"

#include <stdio.h>

enum group {
    GROUP_NODE = 1 << 0,
    GROUP_PROCESS = 1 << 1,
    GROUP_THREAD = 1 << 2,
    GROUP_TASK = 1 << 3,
};
extern const char *const group_names[]; // by bit, and ends with NULL

struct export_options {
    unsigned groups;
    int metric;            // an enum metric
    int64_t resolution_ns; // a timeline shows each thread as it was at each multiple; 0 for all
};

// Scans the profile. The caller checks the stream for write errors.
typedef bool exporter(struct profile *profile, const struct export_options *options, FILE *stream,
                      struct error *error);
MUST_CHECK exporter export_chrome, export_raw, export_speedscope, export_tasks_csv;

extern const char *const format_names[]; // ends with NULL
exporter *format_exporter(int format);
bool format_has_metrics(int format);

// The file appears only if it is whole. A null path is stdout.
MUST_CHECK bool export_to_file(exporter *write, struct profile *profile,
                               const struct export_options *options, const char *path,
                               struct error *error);
