// How far a run has been pushed. It is kept in a file beside the recording.
#pragma once

#include "common/base.h"

#define OTLP_CURSOR_FILE "otlp.cursor"

// Every leaf before this one is done, and so are its stacks before this one. A window numbers its
// stacks for good, whereas the names of its jobs may yet change. Zeroed is the start.
struct otlp_cursor {
    int64_t window, stack;
};

// With no file, or that of another run, it is at the start. So it is if this fails.
MUST_CHECK bool otlp_cursor_read(const char *folder, uint64_t run_id, struct otlp_cursor *cursor,
                                 struct error *error);
// The file is replaced whole, or not at all.
MUST_CHECK bool otlp_cursor_write(const char *folder, uint64_t run_id, struct otlp_cursor cursor,
                                  struct error *error);
