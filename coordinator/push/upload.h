// Copies a finished run to S3, or to a server that takes PUT. docs/uploads.md describes both.
#pragma once

#include "common/buffer.h"

// Other threads may read the first two, and set the third.
struct upload_progress {
    _Atomic int64_t done_bytes, total_bytes;
    _Atomic bool is_cancelled;
};

MUST_CHECK bool upload_check_url(const char *url, struct error *error);
// Whether there are credentials, if the URL needs them. It may ask a local service for them.
MUST_CHECK bool upload_check_access(const char *url, struct error *error);

// Blocks. Appends where the run now is, without any secret of the URL's, to `location`. The run is
// left as it was either way, and a second try replaces what the first sent.
MUST_CHECK bool upload_run(const char *folder, uint64_t run_id, const char *url,
                           struct upload_progress *progress, struct buffer *location,
                           struct error *error);
