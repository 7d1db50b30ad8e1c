// Whether the GPUs' driver answers. It is asked on another thread, since it may hang.
#pragma once

#include "counters/gpu_watch.h"
#include "model/checkup.h"

struct gpu_check {
    struct gpu_watch *watch; // or null
    int64_t deadline_ns;
    bool is_skipped;
};

void gpu_check_init(struct gpu_check *check, bool is_skipped);
void gpu_check_fini(struct gpu_check *check);
// False while the driver has yet to answer.
bool gpu_check_run(struct gpu_check *check, struct checkup *checkup);
