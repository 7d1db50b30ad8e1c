// What Ray's dashboard says of each task.
#pragma once

#include "facts/time_range.h"
#include "store/recording.h"

enum ray_phase {
    RAY_DESERIALIZE,
    RAY_EXECUTE,
    RAY_STORE,
    RAY_PHASE_COUNT
};

// Times are real ones, each by the clock of the node that took it; 0 if Ray gave none.
struct ray_task {
    const char *id, *name, *state, *error, *job, *worker, *parent;
    int64_t attempt, submitted_ns;
    struct time_range whole, phases[RAY_PHASE_COUNT];
    const char *parents_worker; // read only
};

// Replaces what was known of the attempt.
void recording_put_ray_task(struct recording *recording, const struct ray_task *task);
bool recording_has_ray_tasks(struct recording *recording); // that have started
int64_t recording_count_ray_tasks(struct recording *recording);
void recording_put_ray_status(struct recording *recording, int64_t withheld, const char *problem);

// Those that have started, in that order.
void recording_read_ray_tasks(struct recording *recording,
                              void (*take)(void *context, const struct ray_task *task),
                              void *context);
