// What there is to choose from: nodes and jobs, with when they were sampled, and deaths.
#include "export/jobs.h"
#include "export/page/writer.h"
#include "query/coverage.h"
#include "query/deaths.h"
#include "json/json.h"

#define MAX_RANGES 100000 // of all nodes' coverage; past their share, a node's last ones are joined
#define MAX_DEATHS 10000

static cJSON *describe_nodes(struct profile *profile)
{
    struct coverage coverage;
    coverage_init(&coverage, profile);
    cJSON *nodes = cJSON_CreateArray();
    for (size_t i = 0; i < coverage.count; i++) {
        const struct node_coverage *covered = &coverage.nodes[i];
        cJSON *node = json_add_object(nodes), *ranges = cJSON_AddArrayToObject(node, "covered");
        cJSON_AddStringToObject(node, "name", profile->nodes.items[i].name);
        size_t count = MIN(covered->ranges.count, MAX_RANGES / coverage.count + 1);
        for (size_t j = 0; j < count; j++) {
            const struct time_range *first = &covered->ranges.items[j],
                                    *last = j + 1 < count ? first : array_last(&covered->ranges);
            double ends[] = {seconds_from_ns(first->start_ns), seconds_from_ns(last->end_ns)};
            cJSON_AddItemToArray(ranges, cJSON_CreateDoubleArray(ends, COUNT_OF(ends)));
        }
    }
    coverage_fini(&coverage);
    return nodes;
}

static cJSON *describe_deaths(const struct profile *profile)
{
    struct deaths deaths;
    deaths_init(&deaths, profile);
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < MIN(deaths.list.count, MAX_DEATHS); i++) {
        const struct death *death = &deaths.list.items[i];
        cJSON *object = json_add_object(list);
        cJSON_AddStringToObject(object, "node", profile_find_node(profile, death->node)->name);
        cJSON_AddNumberToObject(object, "pid", death->process.pid);
        cJSON_AddNumberToObject(object, "seconds", seconds_from_ns(death->time_ns));
        cJSON_AddStringToObject(object, "cause", cause_name(death->cause));
        cJSON_AddBoolToObject(object, "alarming", death_is_alarming(death));
        json_add_number_or_null(object, "code", death->code,
                                death->cause != WIRE__CAUSE__UNKNOWN_CAUSE);
    }
    deaths_fini(&deaths);
    return list;
}

// Steps are events, which are costly to look for. A job that has them nearly always has phases.
static bool has_phases(struct profile *profile)
{
    struct aggregate sums;
    bool has = profile->has_traces;
    query_run(profile, &(struct query){FACTS_SAMPLES, .by = {BY_SITE}, FIELD(WALL_NS)}, &sums);
    for (size_t row = 0; row < sums.count; row++)
        has |= code_sites_get(&profile->sites, *aggregate_key(&sums, row)).phase != PHASE_OTHER;
    aggregate_fini(&sums);
    return has;
}

void write_catalog(struct writer *writer)
{
    writer_add_json(writer, "hasPhases", cJSON_CreateBool(has_phases(writer->profile)));
    writer_add_json(writer, "nodes", describe_nodes(writer->profile));
    writer_add_json(writer, "jobs", jobs_to_json(writer->profile));
    writer_add_json(writer, "deaths", describe_deaths(writer->profile));
}
