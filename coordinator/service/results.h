// What a run's folder holds after a stop.
#pragma once

#include "export/summary.h"

#define RESULT_FILES                                \
    {                                               \
        RECORDING_FILE, SUMMARY_FILE, TIMELINE_FILE \
    }

// Finishes the recording, and writes the timeline and the summary. The caller owns `*summary`.
MUST_CHECK bool results_write(struct recording *recording, int64_t length_ns, cJSON **summary,
                              struct error *error);

// Appends the next part of one of those files, which is nothing at its end.
MUST_CHECK bool results_read(const struct recording *recording, const char *file, uint64_t offset,
                             struct buffer *chunk, struct error *error);
