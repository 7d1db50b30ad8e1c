#include "model/ray_jobs.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS 8

bool ray_job_parse(const char *text, uint32_t *id)
{
    *id = (uint32_t)strtoul(text, NULL, 16);
    return strspn(text, "0123456789abcdefABCDEF") == DIGITS && !text[DIGITS];
}

bool ray_jobs_has(const struct ray_jobs *jobs, uint32_t id)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (jobs->ids[i] == id)
            return true;
    return false;
}

void ray_jobs_add(struct ray_jobs *jobs, uint32_t id)
{
    if (ray_jobs_has(jobs, id))
        return;
    if (jobs->count == MAX_RAY_JOBS)
        memmove(jobs->ids, jobs->ids + 1, --jobs->count * sizeof id);
    jobs->ids[jobs->count++] = id;
}
