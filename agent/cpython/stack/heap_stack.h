// A stack whose frames are each an object on the heap: before 3.11.
#pragma once

#include "cpython/stack/walk.h"

MUST_CHECK bool heap_stack_read(struct walk *walk);
