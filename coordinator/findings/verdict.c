#include "findings/verdict.h"

#include "common/text.h"
#include "json/json.h"

#define FEW_SAMPLES 150

static int by_gravity(const void *a, const void *b)
{
    const struct finding *first = *(struct finding *const *)a,
                         *second = *(struct finding *const *)b;
    int order = COMPARE(second->gravity, first->gravity);
    order = order ? order
                  : COMPARE(MAX(second->saving_seconds, second->rank_seconds),
                            MAX(first->saving_seconds, first->rank_seconds));
    return order ? order : COMPARE(first->number, second->number);
}

// A line can be slow and also take memory, and a training loop's one function has many causes.
static bool explains(const struct finding *cause, const struct finding *other)
{
    bool is_of_memory = text_equal(cause->kind, "memory") || cause->gravity >= GRAVITY_DANGER;
    return cause->function && other->function && text_equal(cause->function, other->function) &&
           text_equal(cause->file, other->file) && other->gravity < GRAVITY_DEATH &&
           !text_equal(other->kind, "memory") &&
           (other->as_a_symptom || (!is_of_memory && cause->line == other->line));
}

static void add_symptom(struct analysis *analysis, struct finding *cause, struct finding *symptom)
{
    cJSON *symptoms = cJSON_GetObjectItem(cause->evidence, "symptoms");
    cJSON *entry =
        json_add_object(symptoms ? symptoms : cJSON_AddArrayToObject(cause->evidence, "symptoms"));
    cJSON_AddStringToObject(entry, "kind", symptom->kind);
    cJSON_AddStringToObject(entry, "message", symptom->message);
    if (symptom->as_a_symptom && *symptom->as_a_symptom)
        cause->message = say(analysis, "%s; %s", cause->message, symptom->as_a_symptom);
    cJSON_Delete(symptom->evidence);
}

void verdict_merge(struct analysis *analysis)
{
    struct finding **list = analysis->findings->list.items + analysis->first_finding;
    size_t count = analysis->findings->list.count - analysis->first_finding, kept = 0;
    array_sort_items(list, count, sizeof(struct finding *), by_gravity);
    for (size_t i = 0; i < count; i++) {
        size_t cause = 0;
        while (cause < kept && !explains(list[cause], list[i]))
            cause++;
        if (cause < kept)
            add_symptom(analysis, list[cause], list[i]);
        else
            list[kept++] = list[i];
    }
    analysis->findings->list.count = analysis->first_finding + kept;
}

static void add_caveats(struct analysis *analysis, struct finding *finding)
{
    const struct coverage *coverage = analysis->coverage;
    double samples = json_number(finding->evidence, "seconds") / analysis->tick_seconds;
    if (samples > 0 && samples < FEW_SAMPLES)
        finding_add_detail(analysis, finding,
                           say(analysis, "this rests on only about %.0f samples", samples));
    if (coverage->covered < coverage->selected)
        finding_add_detail(analysis, finding,
                           say(analysis, "only %zu of %zu nodes were sampled", coverage->covered,
                               coverage->selected));
}

void verdict_finish(struct analysis *analysis)
{
    array_each(each, &analysis->findings->list) {
        struct finding *finding = *each;
        if (finding->saving_seconds > 0)
            finding_add_detail(
                analysis, finding,
                say(analysis, "a fix would save about %s of %s",
                    say_seconds(analysis, finding->saving_seconds),
                    say_seconds(analysis, time_range_seconds(analysis->coverage->whole))));
        if (finding->gravity < GRAVITY_DEATH && analysis->tick_seconds > 0 &&
            !text_equal(finding->kind, "coverage"))
            add_caveats(analysis, finding);
    }
    array_sort(&analysis->findings->list, by_gravity);
}
