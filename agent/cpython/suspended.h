// The asyncio tasks that are not running. From 3.14, each thread state has a list of its tasks.
#pragma once

#include "cpython/frame.h"

#define MAX_SUSPENDED_TASKS 100000 // of one thread

// Each task comes with its chain of coroutines, the outermost first.
void suspended_visit(struct code_cache *codes, remote_address thread_state,
                     void (*take)(void *context, const char *name, const raw_frames *frames),
                     void *context);
