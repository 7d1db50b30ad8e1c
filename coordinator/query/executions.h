// Each time that a task ran, with what it used: a framework's tasks, or in a run with none,
// asyncio's.
#pragma once

#include "query/profile.h"

#define UNMEASURED (-1)

struct execution {
    uint32_t process; // an index
    uint32_t name, task_source;
    int64_t start_ns, end_ns;
    bool is_exact; // its framework gave those two; otherwise they are as sampled

    int64_t min_kib, max_kib; // resident in its process; these four may be UNMEASURED
    int64_t added_kib;        // by the task itself, at its peak
    int64_t cpu_ns;
    int64_t gpu_ns, gpu_kib; // UNMEASURED if no GPU's readings met it
    int64_t on_stack_ns;
    size_t overlaps; // other tasks of its process

    int64_t seen_from_ns, seen_to_ns; // when samples showed it; both 0 if none did
};
typedef ARRAY(struct execution) execution_list;

const char *execution_source(const struct execution *execution); // "exact", "sampled" or "child"

// For how long an asyncio task was on no thread's stack. UNMEASURED for other tasks.
int64_t execution_suspended_ns(const struct execution *execution);

// Scans the profile twice. They come in order of their start. Finish the list either way.
MUST_CHECK bool executions_collect(struct profile *profile, execution_list *executions,
                                   struct error *error);
