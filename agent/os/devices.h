// NVIDIA's device files. Nothing here loads a driver.
#pragma once

#include "common/base.h"

#include <sys/types.h>

#define MAX_GPU_MINOR 255

// Of GPUs, by the N of /dev/nvidiaN, which is the same in every container. Zeroed is empty.
struct gpu_set {
    uint64_t words[(MAX_GPU_MINOR + 1) / 64];
};

// A number out of range is in no set.
void gpu_set_add(struct gpu_set *set, unsigned minor);
bool gpu_set_has(const struct gpu_set *set, unsigned minor);
void gpu_set_add_all(struct gpu_set *set, const struct gpu_set *others);
bool gpu_set_has_all(const struct gpu_set *set, const struct gpu_set *others);
unsigned gpu_set_count(const struct gpu_set *set);

// Those that have a file where the process runs. A container has only those that it was given.
struct gpu_set devices_list_gpus(pid_t pid);
unsigned devices_count_gpus(void); // here
// Whether it has started CUDA.
bool devices_has_gpu_open(pid_t pid);
// If so, those that it has open.
struct gpu_set devices_list_open_gpus(pid_t pid);
