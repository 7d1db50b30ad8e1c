// What a run's folder holds after a stop.
#pragma once

#include "export/summary.h"

#define RESULT_FILES                                \
    {                                               \
        RECORDING_FILE, SUMMARY_FILE, TIMELINE_FILE \
    }

struct results {
    int64_t length_ns; // of the run
    int64_t drain_ns;  // from the stop until everything was stored
    cJSON *summary;    // the caller frees it

    // Another thread may watch these.
    _Atomic enum {
        STEP_RAY,
        STEP_SEALS,
        STEP_TIMELINE
    } step;
    _Atomic int64_t done, total;
};

// Finishes the recording, and writes the timeline and the summary.
MUST_CHECK bool results_write(struct results *results, struct recording *recording,
                              struct error *error);
void results_describe_progress(const struct results *results, struct error *line);
bool results_exist(const struct recording *recording);

// Appends the next part of one of those files, which is nothing at its end.
MUST_CHECK bool results_read(const struct recording *recording, const char *file, uint64_t offset,
                             struct buffer *chunk, struct error *error);
