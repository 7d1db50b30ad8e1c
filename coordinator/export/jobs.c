#include "export/jobs.h"

#include "common/text.h"
#include "query/query.h"
#include "query/stored_jobs.h"
#include "json/json.h"

#define MAX_JOBS_LISTED 1000

static cJSON *describe_sampled(struct profile *profile)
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

static cJSON *describe_stored(const struct job_row *job, const struct run *run)
{
    struct arena arena = {0};
    cJSON *object = cJSON_Parse(job->review);
    if (!cJSON_IsObject(object)) {
        cJSON_Delete(object);
        object = cJSON_CreateObject();
    }
    cJSON_AddStringToObject(object, "name", stored_job_name(job, &arena));
    cJSON_AddNumberToObject(object, "id", (double)job->id);
    cJSON_AddBoolToObject(object, "running", job->end_ns == STILL_RUNNING && !run->is_finished);
    cJSON_AddNumberToObject(object, "from_seconds", seconds_from_ns(job->start_ns));
    cJSON_AddNumberToObject(object, "to_seconds",
                            seconds_from_ns(MIN(job->end_ns, run->length_ns)));
    arena_fini(&arena);
    return object;
}

static cJSON *list_stored(struct profile *profile, struct time_range time)
{
    struct arena arena = {0};
    job_rows jobs = {0};
    cJSON *list = cJSON_CreateArray();
    stored_jobs_list(profile, time, profile->selection.jobs.count ? INT32_MAX : MAX_JOBS_LISTED,
                     &arena, &jobs);
    for (size_t i = jobs.count; i-- > 0;) {
        bool is_selected = !profile->selection.jobs.count;
        array_each(name, &profile->selection.jobs)
            is_selected |= text_equal(*name, stored_job_name(&jobs.items[i], &arena));
        if (is_selected)
            cJSON_AddItemToArray(list, describe_stored(&jobs.items[i], &profile->run));
    }
    array_fini(&jobs);
    arena_fini(&arena);
    return list;
}

cJSON *jobs_to_json(struct profile *profile)
{
    const struct selection *selection = &profile->selection;
    bool is_narrowed = selection->from.kind || selection->to.kind || selection->jobs.count;
    return profile->run.is_continuous
               ? list_stored(profile, is_narrowed ? profile_range(profile) : ALL_TIME)
               : describe_sampled(profile);
}
