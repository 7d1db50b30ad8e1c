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

struct upload {
    const char *folder, *url;
    uint64_t run_id;
    struct upload_progress *progress;
    struct buffer location; // afterwards, where the run is, without any secret of the URL's
};

// Both block. The run is left as it was either way, and a second try replaces what the first sent.
MUST_CHECK bool upload_run(struct upload *upload, struct error *error);
// Sends only the file at `path`, as if it were the run's and had this name.
MUST_CHECK bool upload_file(struct upload *upload, const char *path, const char *name,
                            struct error *error);
