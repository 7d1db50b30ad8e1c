// NVIDIA's management library, loaded at run time. Any call but the first can block for long.
#pragma once

#include "common/array.h"
#include "model/gauge.h"

#include <limits.h>

#define GPU_LABELS_SIZE 256

struct gpu_reading {
    char device[GPU_LABELS_SIZE];
    unsigned minor; // the N of its card's /dev/nvidiaN; UINT_MAX if the driver does not say
    uint32_t pid;   // as the driver numbers it; 0 for the whole device
    struct reading reading;
};

struct gpu_trouble {
    struct error error; // follows the node's name
    unsigned minor;     // as in a reading; UINT_MAX also if it is of no one card
};

// What one round of questions found.
struct gpu_poll {
    ARRAY(struct gpu_reading) readings;
    ARRAY(struct gpu_trouble) troubles;
};

void gpu_poll_fini(struct gpu_poll *poll);

// Null if it is not installed.
struct nvml *nvml_create(void);
void nvml_destroy(struct nvml *nvml);

// It may be started again, and then finds the devices anew.
MUST_CHECK bool nvml_start(struct nvml *nvml, struct error *error);
// Gives lost devices another chance. False if there are now other devices than at the start.
bool nvml_review(struct nvml *nvml);
// Adds to the poll.
void nvml_poll(struct nvml *nvml, struct gpu_poll *poll);
