// The text of sampled lines. A call of compiled code leaves no frame, so only its text shows it.
#pragma once

#include "query/profile.h"

// Zeroed is empty.
struct source_lines {
    struct map files; // from a path's string to its lines
    struct arena arena;
};

// Without its indentation and comment. Empty if it was not captured.
const char *source_lines_get(struct source_lines *lines, const struct profile *profile,
                             uint32_t frame);
void source_lines_fini(struct source_lines *lines);
