// The asyncio tasks that are not running. From 3.14, each thread state has a list of its tasks.
#pragma once

#include "cpython/frame.h"

#define MAX_SUSPENDED_TASKS 100000 // of one thread

// From 3.11: a coroutine and those that it awaits, the outermost first. None if it is running.
void suspended_read(struct code_cache *codes, remote_address coroutine, raw_frames *frames);

// Each task comes with its chain of coroutines, the outermost first.
void suspended_visit(struct code_cache *codes, remote_address thread_state,
                     void (*take)(void *context, const char *name, const raw_frames *frames),
                     void *context);
