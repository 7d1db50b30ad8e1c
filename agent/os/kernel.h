// What this kernel may lack, for its age or its settings, and what is then lost.
#pragma once

#include "common/base.h"

enum kernel_feature {
    KERNEL_PIDFDS,
    KERNEL_KEPT_STATUSES,
    KERNEL_PRESSURE,
    KERNEL_OOM_COUNT,
    KERNEL_SCHEDULER_STATISTICS,
    KERNEL_IO_ACCOUNTING,
    KERNEL_CURRENT_CALL,
    KERNEL_INNER_IDS,
    KERNEL_DESCRIPTOR_LOCKS,
    KERNEL_MEMORY_FILES,
    KERNEL_THREAD_STOPS,
    KERNEL_FEATURE_COUNT
};

extern const struct kernel_feature_text {
    const char *name;
    const char *since; // the version of Linux
    const char *loss;
    const char *cure;      // null if only another kernel helps
    bool is_often_lacking; // so that a run does not mention it
} kernel_features[KERNEL_FEATURE_COUNT];

// Tries it, since distributions add features to old versions, and containers take them away.
bool kernel_has(enum kernel_feature feature);

// Words to follow the node's name. Empty if it lacks nothing that most kernels have.
void kernel_describe_losses(struct error *notice);
