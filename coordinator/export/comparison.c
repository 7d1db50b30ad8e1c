#include "export/comparison.h"

#include "common/text.h"
#include "export/findings.h"
#include "export/summary.h"

const char *change_verdict(const struct comparison *comparison, const struct change *change)
{
    if (change_is_real(comparison, change))
        return change_seconds(change) > 0 ? "grew" : "shrank";
    return change_is_large(comparison, change) ? "unclear" : "same";
}

static cJSON *find_problems(struct diff_input *side)
{
    struct findings findings;
    findings_init(&findings, side->stats.profile, &side->coverage, true);
    cJSON *all = findings_to_json(&findings);
    findings_fini(&findings);
    for (cJSON *finding = all->child, *next; finding; finding = next) {
        next = finding->next;
        if (!text_equal(json_text(finding, "severity"), "problem") ||
            text_equal(json_text(finding, "kind"), "coverage"))
            cJSON_Delete(cJSON_DetachItemViaPointer(all, finding));
    }
    return all;
}

// A fix moves lines, so they do not count.
static cJSON *find_like(const cJSON *findings, const cJSON *finding)
{
    cJSON *other;
    cJSON_ArrayForEach(other, findings)
        if (text_equal(json_text(other, "kind"), json_text(finding, "kind")) &&
            text_equal(json_text(other, "function"), json_text(finding, "function")))
            return other;
    return NULL;
}

// Each problem, with its `status`: "gone", "remains" or "new".
static cJSON *compare_problems(struct comparison *comparison)
{
    cJSON *before = find_problems(&comparison->sides[BEFORE]),
          *after = find_problems(&comparison->sides[AFTER]), *list = cJSON_CreateArray(), *finding;
    cJSON_ArrayForEach(finding, after)
        cJSON_AddStringToObject(finding, "status", find_like(before, finding) ? "remains" : "new");
    cJSON_ArrayForEach(finding, before) {
        if (!find_like(after, finding)) {
            cJSON_AddStringToObject(finding, "status", "gone");
            cJSON_AddItemToArray(list, cJSON_Duplicate(finding, true));
        }
    }
    while (after->child)
        cJSON_AddItemToArray(list, cJSON_DetachItemViaPointer(after, after->child));
    cJSON_Delete(before);
    cJSON_Delete(after);
    return list;
}

static void describe_change(const struct comparison *comparison, const struct change *change,
                            cJSON *object)
{
    cJSON_AddStringToObject(object, "name", change->name);
    if (change->file)
        cJSON_AddStringToObject(object, "file", change->file);
    cJSON_AddStringToObject(object, "verdict", change_verdict(comparison, change));
    cJSON_AddNumberToObject(object, "a_seconds", change->seconds[BEFORE]);
    cJSON_AddNumberToObject(object, "b_seconds", change->seconds[AFTER]);
    cJSON_AddNumberToObject(object, "change_seconds", change_seconds(change));
    cJSON_AddNumberToObject(object, "noise_seconds", change_noise_seconds(change));
    if (change->tasks[BEFORE] || change->tasks[AFTER]) {
        cJSON_AddNumberToObject(object, "a_count", (double)change->tasks[BEFORE]);
        cJSON_AddNumberToObject(object, "b_count", (double)change->tasks[AFTER]);
    }
}

static void describe_list(const struct comparison *comparison, const change_list *changes,
                          size_t limit, cJSON *array)
{
    for (size_t i = 0; i < (limit ? MIN(limit, changes->count) : changes->count); i++)
        describe_change(comparison, &changes->items[i], json_add_object(array));
}

cJSON *comparison_to_json(struct comparison *comparison, size_t limit)
{
    cJSON *json = cJSON_CreateObject();
    for (int i = BEFORE; i <= AFTER; i++) {
        const struct diff_input *side = &comparison->sides[i];
        cJSON *object = cJSON_AddObjectToObject(json, i == BEFORE ? "a" : "b");
        summary_describe_run(side->stats.profile, object);
        cJSON_AddNumberToObject(object, "nodes_covered", (double)side->coverage.covered);
        cJSON_AddNumberToObject(object, "from_seconds",
                                seconds_from_ns(side->coverage.whole.start_ns));
        cJSON_AddNumberToObject(object, "to_seconds", seconds_from_ns(side->coverage.whole.end_ns));
        json_add_memory(object, "peak_memory_bytes", side->peak_kib);
    }
    cJSON_AddStringToObject(json, "per", basis_names[comparison->basis]);
    describe_change(comparison, &comparison->whole, cJSON_AddObjectToObject(json, "total"));
    if (comparison->step_seconds[BEFORE] > 0 && comparison->step_seconds[AFTER] > 0) {
        cJSON *step = cJSON_AddObjectToObject(json, "step");
        cJSON_AddNumberToObject(step, "a_seconds", comparison->step_seconds[BEFORE]);
        cJSON_AddNumberToObject(step, "b_seconds", comparison->step_seconds[AFTER]);
    }
    describe_list(comparison, &comparison->tasks, limit, cJSON_AddArrayToObject(json, "tasks"));
    describe_list(comparison, &comparison->functions, limit,
                  cJSON_AddArrayToObject(json, "functions"));
    cJSON_AddItemToObject(json, "findings", compare_problems(comparison));
    json_add_number_or_null(json, "saved_seconds",
                            time_range_seconds(comparison->sides[BEFORE].coverage.whole) -
                                time_range_seconds(comparison->sides[AFTER].coverage.whole),
                            comparison->basis == PER_RUN);
    return json;
}
