#include "ctl/fixes.h"

#include "common/text.h"
#include "export/findings.h"
#include "json/json.h"

#include <math.h>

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

cJSON *fixes_to_json(struct comparison *comparison)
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

static double seconds_of(const struct comparison *comparison, int side)
{
    return time_range_seconds(comparison->sides[side].coverage.whole);
}

double fixes_saved_seconds(const struct comparison *comparison)
{
    return comparison->basis == PER_RUN
               ? seconds_of(comparison, BEFORE) - seconds_of(comparison, AFTER)
               : 0;
}

void fixes_print(struct comparison *comparison)
{
    cJSON *list = fixes_to_json(comparison);
    const cJSON *finding;
    double saved_seconds = fixes_saved_seconds(comparison);
    cJSON_ArrayForEach(finding, list) {
        const char *status = json_text(finding, "status");
        printf("%s: %s: %s\n",
               text_equal(status, "gone")  ? "Gone in B"
               : text_equal(status, "new") ? "New in B"
                                           : "Still in B",
               json_text(finding, "kind"), json_text(finding, "message"));
    }
    if (list->child && comparison->basis == PER_RUN)
        printf("B took %.1f s %s than A: %.1f s against %.1f s.\n", fabs(saved_seconds),
               saved_seconds >= 0 ? "less" : "more", seconds_of(comparison, AFTER),
               seconds_of(comparison, BEFORE));
    fputs(list->child ? "\n" : "", stdout);
    cJSON_Delete(list);
}
