// A profile's samples, tasks or counters as JSON, an object on each line. docs/python.md lists the
// fields.
#pragma once

#include "query/profile.h"

#include <stdio.h>

extern const char *const row_kind_names[]; // ends with NULL

// The caller checks the stream for write errors.
MUST_CHECK bool rows_write(struct profile *profile, int kind, FILE *stream, struct error *error);
