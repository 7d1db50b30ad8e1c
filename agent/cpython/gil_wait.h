// Tells a wait for a GIL from one for any other lock.
#pragma once

#include "cpython/threads.h"
#include "os/kernel_thread.h"

bool gil_is_awaited(const struct threads *threads, const struct python *python,
                    struct thread_wait wait);
