// What tasks of one kind have in common.
#pragma once

#include "common/buffer.h"

// Replaces `group`: for Dask the key's prefix, as its dashboard shows it; for Metaflow the step;
// otherwise the name itself.
const char *task_group(const char *name, uint32_t task_source, struct buffer *group);
