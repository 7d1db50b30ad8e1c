// The Ray jobs that a profile keeps to. An empty set stands for all.
#pragma once

#include "common/base.h"

#define MAX_RAY_JOBS 64        // of one driver, which may connect again and again
#define NIL_RAY_JOB 0xffffffff // Ray's id for none

struct ray_jobs {
    uint32_t ids[MAX_RAY_JOBS];
    size_t count;
};

// Eight hexadecimal digits, as Ray writes an id.
MUST_CHECK bool ray_job_parse(const char *text, uint32_t *id);
bool ray_jobs_has(const struct ray_jobs *jobs, uint32_t id);
// When it is full, the oldest goes.
void ray_jobs_add(struct ray_jobs *jobs, uint32_t id);
