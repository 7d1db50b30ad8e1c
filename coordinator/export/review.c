#include "export/review.h"

#include "export/findings.h"
#include "query/steps.h"
#include "json/json.h"

#define RECENT_NS MINUTE
#define RECENT_STEPS 20
#define MAX_FINDINGS_KEPT 8

static void add_findings(cJSON *review, struct profile *profile)
{
    struct coverage coverage;
    struct findings findings;
    coverage_init(&coverage, profile);
    findings_init(&findings, profile, &coverage, true);
    cJSON *list = findings_to_json(&findings);
    while (cJSON_GetArrayItem(list, MAX_FINDINGS_KEPT))
        cJSON_DeleteItemFromArray(list, MAX_FINDINGS_KEPT);
    cJSON_AddItemToObject(review, "findings", list);
    findings_fini(&findings);
    coverage_fini(&coverage);
}

static void add_step_time(cJSON *review, struct profile *profile)
{
    struct steps steps;
    double slowest_seconds = 0;
    steps_init(&steps, profile);
    array_each(rank, &steps.ranks) {
        size_t count = MIN(rank->steps.count, RECENT_STEPS);
        slowest_seconds =
            MAX(slowest_seconds, steps_quantile(array_last(&rank->steps) + 1 - count, count, 0.5));
    }
    if (steps.ranks.count)
        cJSON_AddNumberToObject(review, "step_seconds", slowest_seconds);
    steps_fini(&steps);
}

// In the job's own work, so that parked threads do not drown it.
static void add_threads(cJSON *review, struct profile *profile, struct time_range recent)
{
    struct aggregate sums;
    double seconds[STATE_COUNT] = {0};
    query_run(profile,
              &(struct query){FACTS_SAMPLES,
                              {.range = recent},
                              .by = {BY_SITE, BY_STATE, BY_THREAD_ROLE},
                              FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        if (code_site_is_work(code_sites_get(&profile->sites, key[0]), key[1], key[2], true))
            seconds[key[1]] += aggregate_seconds(&sums, row, FIELD_WALL_NS);
    }
    aggregate_fini(&sums);
    cJSON *threads = cJSON_AddObjectToObject(review, "threads");
    for (enum state state = STATE_PYTHON; state < STATE_COUNT; state++)
        cJSON_AddNumberToObject(threads, state_name(state),
                                seconds[state] / time_range_seconds(recent));
}

static void add_memory(cJSON *review, struct profile *profile, struct time_range recent)
{
    struct aggregate peaks;
    double fullest = 0;
    query_run(profile,
              &(struct query){FACTS_MEMORY,
                              {.range = recent},
                              .by = {BY_PROCESS},
                              FIELD(RESIDENT_KIB) | FIELD(PRIVATE_KIB) | FIELD(LIMIT)},
              &peaks);
    for (size_t row = 0; row < peaks.count; row++)
        if (aggregate_get(&peaks, row, FIELD_LIMIT) > 0)
            fullest = MAX(fullest, aggregate_get(&peaks, row, FIELD_PRIVATE_KIB) /
                                       aggregate_get(&peaks, row, FIELD_LIMIT));
    cJSON_AddNumberToObject(review, "resident_bytes",
                            aggregate_sum(&peaks, FIELD_RESIDENT_KIB) * KIB);
    if (fullest > 0)
        cJSON_AddNumberToObject(review, "memory_limit_share", fullest);
    aggregate_fini(&peaks);
}

cJSON *review_create(struct profile *profile, struct time_range *seen)
{
    cJSON *review = cJSON_CreateObject();
    profile_load_jobs(profile);
    profile_load_totals(profile);
    add_findings(review, profile);
    *seen = (struct time_range){0};
    array_each(process, &profile->processes)
        if (process->seen.end_ns)
            time_range_include(seen, process->seen);
    cJSON_AddNumberToObject(review, "processes", (double)profile->processes.count);
    cJSON_AddNumberToObject(review, "nodes", (double)profile->nodes.count);
    struct time_range recent = {MAX(seen->end_ns - RECENT_NS, seen->start_ns), seen->end_ns};
    if (recent.end_ns > recent.start_ns) {
        add_step_time(review, profile);
        add_threads(review, profile, recent);
        add_memory(review, profile, recent);
    }
    return review;
}
