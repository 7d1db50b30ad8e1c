// A stack whose frames lie end to end in a chunk: from 3.11.
#pragma once

#include "cpython/stack/walk.h"

MUST_CHECK bool chunk_stack_read(struct walk *walk);
