// What is known of a target's end. It is drafted when the target can no longer be read, and sent
// once the process is seen to be dead, which for a large one can be seconds later.
#pragma once

#include "sampling/meter.h"
#include "sampling/program.h"

// `machine_kills` is what machine_oom_kills() said just before.
struct obituary *obituary_create(const struct meter *meter, const thread_list *threads,
                                 const struct thread_context *context, int64_t machine_kills);
void obituary_destroy(struct obituary *obituary);

void obituary_send(struct obituary *obituary, const struct program *program,
                   struct recorder *recorder);
