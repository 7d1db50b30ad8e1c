// What a run's folder holds after a stop.
#pragma once

#include "export/summary.h"
#include "push/upload.h"
#include "store/compactor.h"

struct results {
    int64_t length_ns; // of the run
    int64_t drain_ns;  // from the stop until everything was stored
    unsigned exports;  // a bit for each format
    bool splits;
    const char *upload_url; // or null

    cJSON *summary;
    struct buffer findings; // the summary's `findings` and `report`, compressed
    text_list files;        // within the run's folder
    struct arena names;

    // Another thread may watch these.
    _Atomic enum {
        STEP_RAY,
        STEP_WINDOWS,
        STEP_FINDINGS,
        STEP_TIMELINE,
        STEP_REPORT,
        STEP_EXPORTS,
        STEP_UPLOAD
    } step;
    _Atomic int64_t done, total;
    _Atomic bool has_new_findings;
    struct upload_progress upload;
};

void results_fini(struct results *results);
// As an answer carries it.
void compress_summary(const cJSON *summary, struct buffer *compressed);

// Finishes the recording, writes the other files, and uploads them. That last one's failure is only
// in the summary.
MUST_CHECK bool results_write(struct results *results, struct recording *recording,
                              struct compactor *compactor, struct error *error);
// For another thread: the findings, once, as soon as they are made. Else null.
const struct buffer *results_take_findings(struct results *results);
void results_describe_progress(const struct results *results, struct error *line);
bool results_exist(const struct recording *recording);

// Appends the next part of one of those files, which is nothing at its end.
MUST_CHECK bool results_read(const struct results *results, const struct recording *recording,
                             const char *file, uint64_t offset, struct buffer *chunk,
                             struct error *error);
