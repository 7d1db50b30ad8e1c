// One recording out of several.
#pragma once

#include "store/recording.h"

// Adds all that the run in `folder` holds, `shift_ns` later, and commits. Its nodes stay its own.
MUST_CHECK bool recording_merge(struct recording *recording, const char *folder, int64_t shift_ns,
                                struct error *error);
