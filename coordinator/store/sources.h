// The source files that agents have captured.
#pragma once

#include "store/recording.h"

// For a writer's SQL.
void sources_define_functions(struct recording *recording);
void recording_add_source(struct recording *recording, const struct agent_row *agent,
                          const Wire__Source *source);

// The user's own files come before those of libraries.
void recording_read_sources(struct recording *recording,
                            void (*take)(void *context, const struct source *source),
                            void *context);
// Appends it as valid UTF-8, and returns its compressed size.
size_t recording_read_source_text(struct recording *recording, int64_t text, struct buffer *plain);
