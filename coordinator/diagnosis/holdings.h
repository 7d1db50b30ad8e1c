// Which lines' memory a process still holds.
#pragma once

#include "diagnosis/ballot.h"
#include "diagnosis/survey.h"

// Has each line vote with the bytes that it added within `time`, and that were not freed by its
// end. Imports have no vote. Returns the most that one task added, in KiB.
int64_t holdings_count(struct survey *survey, uint32_t process, struct stretch time,
                       struct ballot *ballot);
