#include "export/jobs.h"

#include "query/query.h"
#include "json/json.h"

cJSON *jobs_to_json(struct profile *profile)
{
    const struct jobs *jobs = profile_load_jobs(profile);
    struct {
        struct time_range seen;
        size_t processes;
    } *sums = allocate(jobs->names.count, sizeof *sums);
    profile_load_totals(profile);
    array_each(process, &profile->processes) {
        const struct job_member *member = profile_find_member(profile, process->row_id);
        uint32_t job = member ? member->job : NO_JOB;
        time_range_include(&sums[job].seen, process->seen);
        sums[job].processes++;
    }
    cJSON *list = cJSON_CreateArray();
    for (size_t job = 0; job < jobs->names.count; job++) {
        if (!sums[job].seen.end_ns)
            continue;
        cJSON *object = json_add_object(list);
        cJSON_AddStringToObject(object, "name", jobs->names.items[job].whole);
        cJSON_AddNumberToObject(object, "from_seconds", seconds_from_ns(sums[job].seen.start_ns));
        cJSON_AddNumberToObject(object, "to_seconds", seconds_from_ns(sums[job].seen.end_ns));
        cJSON_AddNumberToObject(object, "processes", (double)sums[job].processes);
    }
    free(sums);
    return list;
}
