#pragma once

#include <stdbool.h>
#include <sys/types.h>

// How many NVIDIA GPUs have a device file here. Loads no driver.
unsigned devices_count_gpus(void);
bool devices_has_gpu_open(pid_t pid);
