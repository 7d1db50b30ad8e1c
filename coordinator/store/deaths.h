// How processes ended.
#pragma once

#include "store/recording.h"

struct last_stack {
    uint32_t tid;
    const char *thread, *task, *state;
    const char *stack; // a line for each frame, root first
};

struct death {
    int64_t node;
    struct listed_process process;
    int64_t time_ns; // the run's
    Wire__Cause cause;
    uint32_t code;
    int64_t resident_kib, limit_kib;
    struct last_stack *stacks; // the likeliest culprit first
    size_t stack_count;
};
typedef ARRAY(struct death) death_list;

const char *cause_name(Wire__Cause cause);

void recording_add_death(struct recording *recording, const struct agent_row *agent,
                         const Wire__Delivery *delivery, const Wire__Death *death);
// Up to `limit` that were no clean exit: those for want of memory first, and then in order of time.
void recording_read_deaths(struct recording *recording, size_t limit, struct arena *arena,
                           death_list *deaths);
