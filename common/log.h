#pragma once

#include "common/base.h"

// Writes "program: message" to stderr as one line, with control characters made harmless.
void log_line(const char *format, ...) PRINTF_LIKE(1);

// Logs the error and returns `status`, for main() to return in turn.
int log_failure(const struct error *error, enum exit_status status);
