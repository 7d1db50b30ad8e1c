// What the page reads: some parts of a profile, as JSON, in gzip. A saved page holds every part,
// and a served one asks for those that it shows. web/page/model.js describes the fields.
#pragma once

#include "export/export.h"
#include "findings/comparison.h"

enum dataset_part {
    PART_CATALOG = 1 << 0, // nodes, jobs and deaths
    PART_FINDINGS = 1 << 1,
    PART_SUMS = 1 << 2,  // by stack, state and group of tasks
    PART_TASKS = 1 << 3, // each group's durations
    PART_RUNS = 1 << 4,
    PART_ACTIVITY = 1 << 5, // the job's threads over time
    PART_TRAINING = 1 << 6,
    PART_HEAPS = 1 << 7,
    PART_SOURCES = 1 << 8,
    PART_TIMELINE = 1 << 9, // samples, events and counters
    PART_NODES = 1 << 10,   // of those, only each node's CPU
    PART_MEMORY = 1 << 11,  // or only the largest processes' memory
    PART_AMOUNTS = 1 << 12, // each sample's growth and GPU time, for a page that must sum them
};
extern const char *const dataset_part_names[]; // by bit, and ends with NULL

struct dataset_request {
    unsigned parts;
    size_t max_rows, max_bytes;    // of the timeline, and of the result
    const char *file;              // of the sources; null for all that the stacks name
    const cJSON *findings;         // null unless they are known already
    struct comparison *comparison; // or null
};

// Replaces `compressed`.
MUST_CHECK bool dataset_write(struct profile *profile, struct dataset_request request,
                              struct buffer *compressed, struct error *error);
