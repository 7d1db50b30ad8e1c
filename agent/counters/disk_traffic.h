// What a process itself has read from disks and written to them.
#pragma once

#include "common/base.h"

#include <sys/types.h>

enum disk_direction {
    DISK_READ,
    DISK_WRITTEN,
    DISK_DIRECTIONS
};

struct disk_traffic {
    int64_t own_bytes[DISK_DIRECTIONS]; // since an arbitrary start

    pid_t pid;
    int64_t total_bytes[DISK_DIRECTIONS], ended_bytes[DISK_DIRECTIONS];
    uint64_t children_faults;
};

void disk_traffic_init(struct disk_traffic *traffic, pid_t pid);
// False if the kernel does not say.
MUST_CHECK bool disk_traffic_update(struct disk_traffic *traffic);
