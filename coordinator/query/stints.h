// The executions that the samples alone show.
#pragma once

#include "query/executions.h"

struct latest_stint {
    size_t number; // its index + 1
    int64_t held_kib;
};

struct stints {
    struct profile *profile;
    execution_list list;               // one for each thread that worked on each
    ARRAY(struct latest_stint) latest; // by thread
    execution_list of_asyncio;
    struct map asyncio_numbers; // by process and name: an index + 1
};

// Whether a thread's next sample of a task is of the same execution.
bool stint_continues(const struct profile *profile, const struct execution *stint,
                     const struct observation *seen);
void stints_observe(struct stints *stints, const struct observation *seen);
void stints_extend(struct stints *stints, const struct event *asyncio_task);
// Adds each helper's stint to its task's, leaves the list sorted by_task_and_time(), and frees the
// rest. The list is of asyncio's tasks if there are no others.
void stints_conclude(struct stints *stints, bool has_timed_tasks);

// By process, name and start.
int by_task_and_time(const void *a, const void *b);
bool is_same_task(const struct execution *a, const struct execution *b);
