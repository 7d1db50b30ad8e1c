#include "export/otlp_samples.h"

#include <string.h>

enum {
    KEY_STACK,
    KEY_STATE,
    KEY_JOB,
    USUAL_KEYS = 5
};

static struct query make_query(const struct export_options *options)
{
    static const enum query_label unnamed[] = {BY_NODE, BY_PROCESS, BY_THREAD, BY_TASK};
    struct query query = {FACTS_SAMPLES, .by = {BY_STACK, BY_STATE, BY_JOB, BY_RANK, BY_TASK_GROUP},
                          FIELD_BIT(metric_specs[options->metric].field)};
    size_t width = USUAL_KEYS;
    each_field(bit, options->groups) {
        enum query_label label =
            bit < COUNT_OF(unnamed) ? unnamed[bit] : FIRST_NAMED_LABEL + (bit - COUNT_OF(unnamed));
        if (label != BY_STATE_NAME && label != BY_JOB && label != BY_RANK)
            query.by[width++] = label;
    }
    return query;
}
_Static_assert(USUAL_KEYS + (BY_PROCESS_LABEL - BY_TASK) - 3 <= MAX_KEY_WIDTH,
               "room for every group");

// From a job's name to its service's, plus 1. Each night's run of a command is one service.
static void name_services(struct profile *profile, struct map *services)
{
    struct dictionary *dictionary = &profile->dictionary;
    uint32_t job;
    array_each(name, &profile->jobs.names)
        if (intern_find(&dictionary->strings, name->whole, strlen(name->whole), &job))
            map_put(services, job,
                    1 + (*name->command ? dictionary_add_string(dictionary, name->command) : job));
}

static int by_stack(const void *a, const void *b)
{
    const struct otlp_sample *first = a, *second = b;
    int order = COMPARE(first->stack, second->stack);
    return order ? order : COMPARE(first->row, second->row);
}

// What rounding leaves over goes to the next, so that the sum stays true.
static void count_running_samples(struct otlp_samples *samples)
{
    int64_t period_ns = samples->profile->run.nominal_period_ns, carried_ns = period_ns / 2;
    size_t kept = 0;
    array_each(sample, &samples->list) {
        if (sample->kind == OTLP_RUNNING) {
            carried_ns += sample->value;
            sample->value = carried_ns / period_ns;
            carried_ns %= period_ns;
        }
        if (sample->value)
            samples->list.items[kept++] = *sample;
    }
    samples->list.count = kept;
}

void otlp_samples_init(struct otlp_samples *samples, struct profile *profile,
                       const struct export_options *options, struct time_range time)
{
    *samples = (struct otlp_samples){profile, time, make_query(options), .metric = options->metric};
    query_run(profile, &samples->query, &samples->sums);
    samples->no_frame = dictionary_add_string(&profile->dictionary, MARKER_NO_FRAME);

    const struct metric_spec *metric = &metric_specs[options->metric];
    struct map services = {0};
    name_services(profile, &services);
    for (size_t row = 0; row < samples->sums.count; row++) {
        const uint32_t *key = aggregate_key(&samples->sums, row);
        double amount =
            aggregate_get(&samples->sums, row, metric->field) * (metric->is_memory ? KIB : 1);
        enum otlp_kind kind = options->metric != METRIC_TIME     ? OTLP_OTHER_METRIC
                              : state_is_running(key[KEY_STATE]) ? OTLP_RUNNING
                                                                 : OTLP_WAITING;
        array_push(&samples->list,
                   (struct otlp_sample){key[KEY_STACK], row, map_get(&services, key[KEY_JOB]) - 1,
                                        kind, (int64_t)CLAMP(amount, 0, 3.0 * (double)MAX_AMOUNT)});
    }
    map_fini(&services);
    array_sort(&samples->list, by_stack);
    count_running_samples(samples);
}

void otlp_samples_fini(struct otlp_samples *samples)
{
    aggregate_fini(&samples->sums);
    array_fini(&samples->list);
}
