// What a process that uses a GPU was doing in the last seconds, so that the driver's late and
// coarse readings can be charged to it.
#pragma once

#include "sampling/thread.h"

#define GPU_ATTRIBUTION_SIZE 512

struct gpu_attribution {
    struct gpu_sample entries[GPU_ATTRIBUTION_SIZE]; // a ring
    size_t count;                                    // ever
};

// In each tick, after the threads' samples.
void gpu_attribution_note(struct gpu_attribution *attribution, const thread_list *threads,
                          int64_t now_ns);
// After a change of segment. `from` holds the ids used so far.
void gpu_attribution_restate(struct gpu_attribution *attribution,
                             const struct thread_context *context, const struct dictionary *from);

// Shares the GPU's busy time out among the ticks of the reading.
void gpu_attribution_add_use(const struct gpu_attribution *attribution, const struct reading *use,
                             struct encoder *encoder);
void gpu_attribution_add_memory(const struct gpu_attribution *attribution, int64_t kib,
                                int64_t at_ns, struct encoder *encoder);
