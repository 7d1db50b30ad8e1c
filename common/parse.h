// Values as people type them. Letter case does not matter; the caller trims white space.
#pragma once

#include "common/base.h"

MUST_CHECK bool parse_integer(const char *text, int64_t *value);
// A plain decimal such as 2 or 0.5. Sets `rest` to what follows it.
MUST_CHECK bool parse_decimal(const char *text, double *value, const char **rest);
// 90, 90s, 250ms, 1.5m, 1h30m, 2d; at most ten years.
MUST_CHECK bool parse_duration(const char *text, int64_t *ns);
MUST_CHECK bool parse_boolean(const char *text, bool *value);
// 500MB, 20 GB, 1.5TiB, 20G. Units without an i are powers of 1,000.
MUST_CHECK bool parse_size(const char *text, int64_t *bytes);
