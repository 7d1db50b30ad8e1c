#include "export/steps.h"

#include "common/parse.h"
#include "findings/slow_steps.h"
#include "json/json.h"

// A process that trains alone is rank 0.
static void add_number(cJSON *object, const struct steps *steps, const struct rank_steps *rank)
{
    bool is_alone = (rank == steps->ranks.items || rank[-1].job != rank->job) &&
                    (rank == array_last(&steps->ranks) || rank[1].job != rank->job);
    int64_t number = 0;
    if (rank->rank && !parse_integer(rank->rank, &number))
        cJSON_AddStringToObject(object, "rank", rank->rank);
    else
        json_add_number_or_null(object, "rank", (double)number, rank->rank || is_alone);
}

void json_add_rank(cJSON *object, const struct steps *steps, const struct rank_steps *rank)
{
    const struct profile *profile = steps->profile;
    const struct profile_process *process = &profile->processes.items[rank->process];
    add_number(object, steps, rank);
    cJSON_AddStringToObject(object, "job", profile->jobs.names.items[rank->job].whole);
    cJSON_AddStringToObject(object, "node", profile->nodes.items[process->node].name);
    cJSON_AddNumberToObject(object, "pid", process->row.pid);
}

static int by_seconds(const void *a, const void *b)
{
    return COMPARE(((const struct span_sum *)b)->seconds, ((const struct span_sum *)a)->seconds);
}

static void describe_rank(const struct steps *steps, struct rank_steps *rank, cJSON *object)
{
    const struct step *last = array_last(&rank->steps);
    json_add_rank(object, steps, rank);
    cJSON_AddNumberToObject(object, "steps", (double)rank->count);
    cJSON_AddNumberToObject(object, "first_step", (double)rank->steps.items->number);
    cJSON_AddNumberToObject(object, "last_step", (double)(last->number + last->count - 1));
    cJSON_AddNumberToObject(object, "median_seconds", rank->median_seconds);
    cJSON_AddNumberToObject(object, "p99_seconds", rank->p99_seconds);
    cJSON *phases = cJSON_AddObjectToObject(object, "phase_seconds");
    for (const enum phase *phase = phases_as_shown; phase < phases_as_shown + PHASE_COUNT; phase++)
        cJSON_AddNumberToObject(phases, phase_names[*phase], rank->phase_seconds[*phase]);
    cJSON_AddNumberToObject(object, "waiting_seconds", rank->waiting_seconds);
    cJSON *spans = cJSON_AddObjectToObject(object, "span_seconds");
    array_sort(&rank->spans, by_seconds);
    array_each(span, &rank->spans)
        cJSON_AddNumberToObject(spans, dictionary_string(&steps->profile->dictionary, span->name),
                                span->seconds);
}

static void describe_slow_step(const struct steps *steps, const struct slow_step *slow,
                               cJSON *object)
{
    const struct culprit *culprit = &slow->culprit;
    const struct dictionary *dictionary = &steps->profile->dictionary;
    cJSON_AddNumberToObject(object, "step", (double)slow->step.number);
    cJSON_AddNumberToObject(object, "seconds", step_seconds(&slow->step));
    cJSON_AddNumberToObject(object, "from_seconds", seconds_from_ns(slow->step.time.start_ns));
    json_add_rank(object, steps, slow->rank);
    struct buffer text = {0};
    if (culprit->seconds > 0) {
        struct frame frame = dictionary_frame(dictionary, culprit->site.frame);
        cJSON_AddNumberToObject(object, "extra_seconds", culprit->seconds);
        cJSON_AddStringToObject(object, "phase", phase_names[culprit->phase]);
        cJSON_AddStringToObject(object, "function", dictionary_string(dictionary, frame.function));
        cJSON_AddStringToObject(object, "file", dictionary_string(dictionary, frame.file));
        cJSON_AddNumberToObject(object, "line", frame.line);
        buffer_format(&text, "%.0f ms more in ", 1000 * culprit->seconds);
        culprit_describe_place(steps->profile, culprit, &text);
        buffer_format(&text, ", %s", culprit_activity(culprit));
    } else {
        buffer_append_text(&text, culprit->total_seconds > 0
                                      ? "the same work took longer"
                                      : "no sampled rank did much more work");
    }
    if (culprit->total_seconds > 0 && slow->ranks > 1)
        buffer_format(&text, "; likewise on %zu more", slow->ranks - 1);
    cJSON_AddStringToObject(object, "difference", buffer_text(&text));
    buffer_fini(&text);
}

static int by_duration(const void *a, const void *b)
{
    return COMPARE(step_seconds(&((const struct slow_step *)b)->step),
                   step_seconds(&((const struct slow_step *)a)->step));
}

cJSON *steps_describe(struct steps *steps, size_t slowest)
{
    steps_load_phases(steps);
    if (steps->ranks.count)
        steps_refine_phases(steps);
    cJSON *json = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(json, "ranks");
    array_each(rank, &steps->ranks)
        describe_rank(steps, rank, json_add_object(list));

    slow_steps found = {0};
    slow_steps_find(steps, true, &found);
    array_sort(&found, by_duration);
    found.count = MIN(found.count, slowest);
    list = cJSON_AddArrayToObject(json, "slowest");
    array_each(slow, &found) {
        slow_step_explain(steps, slow, NULL);
        describe_slow_step(steps, slow, json_add_object(list));
    }
    array_fini(&found);
    return json;
}

const char *steps_explain_absence(const struct profile *profile)
{
    if (profile->selection.ranks.count)
        return "No training step of that rank was seen. Select no rank to see them all.";
    return "No training step was seen. Steps are found in PyTorch and JAX jobs; in others, put "
           "profcoord.span(\"step\") around one.";
}
