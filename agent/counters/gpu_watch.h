// Surveys the GPUs on a thread of its own, which exists only where NVML is installed.
#pragma once

#include "counters/nvml.h"

// Null if NVML is not installed. If `expects_gpus`, finding none is a trouble.
struct gpu_watch *gpu_watch_create(bool expects_gpus);
// Does not wait long: a thread that hangs in the driver is left to clean up after itself.
void gpu_watch_destroy(struct gpu_watch *watch);

// Replaces the poll with what has been found since. Never waits for the driver.
void gpu_watch_take(struct gpu_watch *watch, struct gpu_poll *poll);
// How long the driver has kept the thread waiting, if it does now; else 0.
int64_t gpu_watch_stalled_ns(struct gpu_watch *watch, int64_t now_ns);
