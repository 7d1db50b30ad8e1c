// What the page reads: a profile, downsampled, as JSON, in gzip. web/page/model.js describes the
// fields.
#pragma once

#include "export/export.h"

struct dataset_limits {
    size_t rows, bytes; // the second is of the result
};

// Replaces `compressed`. Unless `summary` is null, the caller then owns
// `*summary`.
MUST_CHECK bool dataset_write(struct profile *profile, struct dataset_limits limits,
                              struct buffer *compressed, cJSON **summary, struct error *error);

// The page, which asks its server for data if `compressed` is null.
void html_write(const struct buffer *compressed, FILE *stream);
