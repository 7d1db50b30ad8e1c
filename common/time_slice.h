// How long the calling thread may keep a core that others want. From Linux 6.12, a thread that
// wakes goes ahead of one with a longer slice. It gets no more CPU for that. Older kernels ignore
// it.
#pragma once

#include <stdint.h>

#define DEFAULT_TIME_SLICE 0

// Threads and processes that it starts inherit it.
void time_slice_set(int64_t length_ns);
