#include "export/downsample.h"

#define MAX_BUCKETS 1024
#define MIN_BUCKETS 64
#define BUCKETS_OF_ALL_NODES 16384
#define SMALLER_BY 8 // the other kinds of row than time's

static int64_t round_up(int64_t value, int64_t step)
{
    return step > 1 ? (value + step - 1) / step * step : value;
}

// False if it adds no row.
static bool append(downsample_rows *rows, struct downsample_row row)
{
    struct downsample_row *last = rows->count ? array_last(rows) : NULL;
    if (last && !row.at_ns && !row.begins_task && last->to == row.from &&
        sample_equal(last->sample, row.sample)) {
        last->to = row.to;
        return false;
    }
    array_push(rows, row);
    return true;
}

static void sift(downsample_rows *rows, int64_t step)
{
    size_t count = rows->count;
    bool has_begun_task = false;
    rows->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct downsample_row row = rows->items[i];
        row.from = round_up(row.from, step);
        row.to = round_up(row.to, step);
        row.begins_task |= has_begun_task;
        has_begun_task = row.to == row.from && row.begins_task;
        if (row.to > row.from)
            append(rows, row);
    }
}

// Many threads that never change can leave nothing to save.
static void fit_threads(struct downsample *downsample)
{
    while (downsample->row_count > MAX(downsample->limit, 2 * downsample->threads.count) &&
           downsample->step_ns < HOUR) {
        downsample->step_ns =
            2 * MAX(downsample->step_ns, downsample->profile->run.nominal_period_ns);
        downsample->row_count = 0;
        array_each(rows, &downsample->threads) {
            sift(rows, downsample->step_ns);
            downsample->row_count += rows->count;
        }
    }
}

static void fit_amount_rows(const struct downsample *downsample, struct amount_rows *amounts)
{
    while (amounts->rows.count > downsample->limit / SMALLER_BY)
        sift(&amounts->rows, amounts->step = 2 * MAX(amounts->step, 1));
}

static bool covers_step(int64_t start_ns, int64_t end_ns, int64_t step_ns)
{
    return round_up(start_ns + 1, step_ns) <= end_ns || !step_ns;
}

static void fit_events(struct downsample *downsample)
{
    while (downsample->events.count > downsample->limit / SMALLER_BY) {
        size_t kept = 0;
        downsample->event_step_ns = 2 * MAX(downsample->event_step_ns, MICROSECOND);
        array_each(event, &downsample->events)
            if (covers_step(event->start_ns, event->end_ns, downsample->event_step_ns))
                downsample->events.items[kept++] = *event;
        downsample->events.count = kept;
    }
}

static void add_amount(struct downsample *downsample, struct amount_rows *amounts,
                       const struct observation *seen, int64_t amount)
{
    struct downsample_row row = {round_up(amounts->sum, amounts->step),
                                 round_up(amounts->sum + amount, amounts->step),
                                 MAX(MAX(seen->start_ns, seen->end_ns - MICROSECOND), 1),
                                 seen->thread,
                                 seen->sample,
                                 false};
    amounts->sum += amount;
    if (row.to > row.from)
        array_push(&amounts->rows, row);
    fit_amount_rows(downsample, amounts);
}

static void add_sample(void *context, const struct observation *seen)
{
    struct downsample *downsample = context;
    downsample->rider.sample(downsample->rider.context, seen);
    if (seen->growth_kib > 0)
        add_amount(downsample, &downsample->growth, seen, seen->growth_kib);
    array_extend_to(&downsample->threads, seen->thread);
    array_extend_to(&downsample->has_begun_task, seen->thread);
    bool *has_begun_task = &downsample->has_begun_task.items[seen->thread];
    downsample_rows *rows = &downsample->threads.items[seen->thread];
    int64_t step_ns = MAX(downsample->step_ns, MICROSECOND),
            last_ns = rows->count ? array_last(rows)->to : 0;
    struct downsample_row row = {round_up(seen->start_ns, step_ns),
                                 round_up(seen->end_ns, step_ns),
                                 0,
                                 seen->thread,
                                 seen->sample,
                                 *has_begun_task |= seen->begins_task};
    row.from = rows->count && row.from < last_ns + SEAM_NS ? last_ns : row.from;
    if (row.to <= row.from || !seen->weight_ns)
        return;
    *has_begun_task = false;
    downsample->row_count += append(rows, row);
    fit_threads(downsample);
}

static void add_gpu_sample(void *context, const struct observation *seen)
{
    add_amount(context, &((struct downsample *)context)->gpu, seen, seen->gpu_ns);
}

static void add_event(void *context, const struct event *event)
{
    struct downsample *downsample = context;
    struct dictionary *dictionary = &downsample->profile->dictionary;
    if (event->kind > WIRE__EVENT_KIND__RAY_TASK ||
        !covers_step(event->start_ns, event->end_ns, downsample->event_step_ns))
        return;
    struct downsample_event kept = {event->process,
                                    event->tid,
                                    event->kind,
                                    dictionary_add_string(dictionary, event->name),
                                    0,
                                    event->start_ns,
                                    event->end_ns};
    kept.details = dictionary_add_string(dictionary, event->details);
    array_push(&downsample->events, kept);
    fit_events(downsample);
}

static void add_to_bucket(struct series *series, size_t bucket, float value, float weight)
{
    if (series->what.gauge == RESIDENT_MEMORY) {
        series->sums[bucket] = MAX(series->sums[bucket], value);
        series->weights[bucket] = 1;
    } else {
        series->sums[bucket] += value * weight;
        series->weights[bucket] += weight;
    }
}

static void add_to_series(struct downsample *downsample, const struct reading *reading)
{
    uint32_t key[] = {reading->gauge, reading->node, reading->process, reading->device};
    uint32_t id = intern_add(&downsample->series_keys, key, sizeof key);
    if (id == downsample->series.count)
        array_push(&downsample->series,
                   (struct series){*reading, allocate(downsample->buckets, sizeof(float)),
                                   allocate(downsample->buckets, sizeof(float))});
    struct series *series = &downsample->series.items[id];
    series->what.limit = MAX(series->what.limit, reading->limit);
    double scale = (double)downsample->buckets / (double)(downsample->to_ns - downsample->from_ns);
    double start = (double)(reading->start_ns - downsample->from_ns) * scale;
    double end =
        MIN((double)(reading->end_ns - downsample->from_ns) * scale, (double)downsample->buckets);
    for (size_t bucket = (size_t)CLAMP(start, 0, MAX_BUCKETS); (double)bucket < end; bucket++)
        add_to_bucket(series, bucket, (float)reading->value,
                      (float)(MIN(end, (double)bucket + 1) - MAX(start, (double)bucket)));
}

static void add_reading(void *context, const struct reading *reading)
{
    struct downsample *downsample = context;
    downsample->rider.reading(downsample->rider.context, reading);
    add_to_series(downsample, reading);
}

static void add_rss_interval(void *context, const struct rss_interval *level)
{
    struct downsample *downsample = context;
    const struct profile *profile = downsample->profile;
    downsample->rider.level(downsample->rider.context, level);
    add_to_series(downsample,
                  &(struct reading){RESIDENT_MEMORY, profile->processes.items[level->process].node,
                                    level->process, EMPTY_STRING, level->start_ns, level->end_ns,
                                    rss_total_kib(level->rss), .limit = level->rss.limit_kib});
}

bool downsample_init(struct downsample *downsample, struct profile *profile, size_t limit,
                     struct observers rider, struct error *error)
{
    *downsample = (struct downsample){profile, rider, limit, profile->selection.from_ns,
                                      .buckets = MAX_BUCKETS};
    downsample->to_ns = MAX(MIN(profile->selection.to_ns, profile->run.length_ns),
                            downsample->from_ns + MILLISECOND);
    size_t nodes = 0;
    array_each(node, &profile->nodes)
        nodes += node->counts.samples && profile_selects_node(profile, node);
    while (downsample->buckets > MIN_BUCKETS && downsample->buckets * nodes > BUCKETS_OF_ALL_NODES)
        downsample->buckets /= 2;
    return profile_scan(profile,
                        &(struct observers){downsample, true, add_sample, add_rss_interval,
                                            add_event, add_reading, add_gpu_sample},
                        error);
}

void downsample_fini(struct downsample *downsample)
{
    array_each(rows, &downsample->threads)
        array_fini(rows);
    array_each(series, &downsample->series) {
        free(series->sums);
        free(series->weights);
    }
    array_fini(&downsample->threads);
    array_fini(&downsample->growth.rows);
    array_fini(&downsample->gpu.rows);
    array_fini(&downsample->events);
    array_fini(&downsample->series);
    array_fini(&downsample->has_begun_task);
    intern_fini(&downsample->series_keys);
}

void downsample_shrink(struct downsample *downsample)
{
    downsample->limit =
        MIN(downsample->limit, MAX(downsample->row_count, SMALLER_BY * downsample->events.count)) /
        2;
    fit_threads(downsample);
    fit_amount_rows(downsample, &downsample->growth);
    fit_amount_rows(downsample, &downsample->gpu);
    fit_events(downsample);
    if (downsample->buckets == 2)
        return;
    downsample->buckets /= 2;
    array_each(series, &downsample->series) {
        for (size_t i = 0; i < downsample->buckets; i++) {
            const float *sums = series->sums + 2 * i, *weights = series->weights + 2 * i;
            bool is_peak = series->what.gauge == RESIDENT_MEMORY;
            series->sums[i] = is_peak ? MAX(sums[0], sums[1]) : sums[0] + sums[1];
            series->weights[i] = is_peak ? MAX(weights[0], weights[1]) : weights[0] + weights[1];
        }
    }
}
