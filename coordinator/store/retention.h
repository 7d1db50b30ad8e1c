// This module's own.
#pragma once

#include "store/windows.h"

// Deaths, censuses, processes and Ray's tasks that ended before then.
void retention_drop_rows(struct recording *recording, int64_t before_ns);
