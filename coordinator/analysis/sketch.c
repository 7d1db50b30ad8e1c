#include "analysis/sketch.h"

#define MAX_BUCKETS 1024
#define MIN_BUCKETS 64
#define BUCKETS_OF_ALL_NODES 16384
#define SMALLER_BY 8 // the other kinds of row than time's

static int64_t round_up(int64_t value, int64_t step)
{
    return step > 1 ? (value + step - 1) / step * step : value;
}

// False if it adds no row.
static bool append(sketch_rows *rows, struct sketch_row row)
{
    struct sketch_row *last = rows->count ? array_last(rows) : NULL;
    if (last && !row.at_ns && !row.begins_task && last->to == row.from &&
        sample_equal(last->sample, row.sample)) {
        last->to = row.to;
        return false;
    }
    array_push(rows, row);
    return true;
}

static void sift(sketch_rows *rows, int64_t step)
{
    size_t count = rows->count;
    bool has_begun_task = false;
    rows->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct sketch_row row = rows->items[i];
        row.from = round_up(row.from, step);
        row.to = round_up(row.to, step);
        row.begins_task |= has_begun_task;
        has_begun_task = row.to == row.from && row.begins_task;
        if (row.to > row.from)
            append(rows, row);
    }
}

// Many threads that never change can leave nothing to save.
static void fit_threads(struct sketch *sketch)
{
    while (sketch->row_count > MAX(sketch->limit, 2 * sketch->threads.count) &&
           sketch->step_ns < HOUR) {
        sketch->step_ns = 2 * MAX(sketch->step_ns, sketch->profile->run.nominal_period_ns);
        sketch->row_count = 0;
        array_each(rows, &sketch->threads) {
            sift(rows, sketch->step_ns);
            sketch->row_count += rows->count;
        }
    }
}

static void fit_sieve(const struct sketch *sketch, struct sieve *sieve)
{
    while (sieve->rows.count > sketch->limit / SMALLER_BY)
        sift(&sieve->rows, sieve->step = 2 * MAX(sieve->step, 1));
}

static bool covers_step(int64_t start_ns, int64_t end_ns, int64_t step_ns)
{
    return round_up(start_ns + 1, step_ns) <= end_ns || !step_ns;
}

static void fit_events(struct sketch *sketch)
{
    while (sketch->events.count > sketch->limit / SMALLER_BY) {
        size_t kept = 0;
        sketch->event_step_ns = 2 * MAX(sketch->event_step_ns, MICROSECOND);
        array_each(event, &sketch->events)
            if (covers_step(event->start_ns, event->end_ns, sketch->event_step_ns))
                sketch->events.items[kept++] = *event;
        sketch->events.count = kept;
    }
}

static void add_amount(struct sketch *sketch, struct sieve *sieve, const struct observation *seen,
                       int64_t amount)
{
    struct sketch_row row = {round_up(sieve->sum, sieve->step),
                             round_up(sieve->sum + amount, sieve->step),
                             MAX(MAX(seen->start_ns, seen->end_ns - MICROSECOND), 1),
                             seen->thread,
                             seen->sample,
                             false};
    sieve->sum += amount;
    if (row.to > row.from)
        array_push(&sieve->rows, row);
    fit_sieve(sketch, sieve);
}

static void add_sample(void *context, const struct observation *seen)
{
    struct sketch *sketch = context;
    sketch->rider.sample(sketch->rider.context, seen);
    if (seen->growth_kib > 0)
        add_amount(sketch, &sketch->growth, seen, seen->growth_kib);
    array_extend_to(&sketch->threads, seen->thread);
    array_extend_to(&sketch->has_begun_task, seen->thread);
    bool *has_begun_task = &sketch->has_begun_task.items[seen->thread];
    sketch_rows *rows = &sketch->threads.items[seen->thread];
    int64_t step_ns = MAX(sketch->step_ns, MICROSECOND),
            last_ns = rows->count ? array_last(rows)->to : 0;
    struct sketch_row row = {round_up(seen->start_ns, step_ns),
                             round_up(seen->end_ns, step_ns),
                             0,
                             seen->thread,
                             seen->sample,
                             *has_begun_task |= seen->begins_task};
    row.from = rows->count && row.from < last_ns + SEAM_NS ? last_ns : row.from;
    if (row.to <= row.from || !seen->weight_ns)
        return;
    *has_begun_task = false;
    sketch->row_count += append(rows, row);
    fit_threads(sketch);
}

static void add_charge(void *context, const struct observation *seen)
{
    add_amount(context, &((struct sketch *)context)->gpu, seen, seen->gpu_ns);
}

static void add_event(void *context, const struct event *event)
{
    struct sketch *sketch = context;
    struct dictionary *dictionary = &sketch->profile->dictionary;
    if (event->kind > WIRE__EVENT_KIND__RAY_TASK ||
        !covers_step(event->start_ns, event->end_ns, sketch->event_step_ns))
        return;
    struct sketch_event kept = {event->process,
                                event->tid,
                                event->kind,
                                dictionary_add_string(dictionary, event->name),
                                0,
                                event->start_ns,
                                event->end_ns};
    kept.details = dictionary_add_string(dictionary, event->details);
    array_push(&sketch->events, kept);
    fit_events(sketch);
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

static void add_to_series(struct sketch *sketch, const struct reading *reading)
{
    uint32_t key[] = {reading->gauge, reading->node, reading->process, reading->device};
    uint32_t id = intern_add(&sketch->series_keys, key, sizeof key);
    if (id == sketch->series.count)
        array_push(&sketch->series,
                   (struct series){*reading, allocate(sketch->buckets, sizeof(float)),
                                   allocate(sketch->buckets, sizeof(float))});
    struct series *series = &sketch->series.items[id];
    series->what.limit = MAX(series->what.limit, reading->limit);
    double scale = (double)sketch->buckets / (double)(sketch->to_ns - sketch->from_ns);
    double start = (double)(reading->start_ns - sketch->from_ns) * scale;
    double end = MIN((double)(reading->end_ns - sketch->from_ns) * scale, (double)sketch->buckets);
    for (size_t bucket = (size_t)CLAMP(start, 0, MAX_BUCKETS); (double)bucket < end; bucket++)
        add_to_bucket(series, bucket, (float)reading->value,
                      (float)(MIN(end, (double)bucket + 1) - MAX(start, (double)bucket)));
}

static void add_reading(void *context, const struct reading *reading)
{
    struct sketch *sketch = context;
    sketch->rider.reading(sketch->rider.context, reading);
    add_to_series(sketch, reading);
}

static void add_plateau(void *context, const struct plateau *plateau)
{
    struct sketch *sketch = context;
    const struct profile *profile = sketch->profile;
    sketch->rider.plateau(sketch->rider.context, plateau);
    add_to_series(
        sketch, &(struct reading){RESIDENT_MEMORY, profile->processes.items[plateau->process].node,
                                  plateau->process, EMPTY_STRING, plateau->start_ns,
                                  plateau->end_ns, residency_total_kib(plateau->residency),
                                  .limit = plateau->residency.limit_kib});
}

bool sketch_init(struct sketch *sketch, struct profile *profile, size_t limit,
                 struct observers rider, struct error *error)
{
    *sketch =
        (struct sketch){profile, rider, limit, profile->selection.from_ns, .buckets = MAX_BUCKETS};
    sketch->to_ns =
        MAX(MIN(profile->selection.to_ns, profile->run.length_ns), sketch->from_ns + MILLISECOND);
    size_t nodes = 0;
    array_each(node, &profile->nodes)
        nodes += node->counts.samples && profile_selects_node(profile, node);
    while (sketch->buckets > MIN_BUCKETS && sketch->buckets * nodes > BUCKETS_OF_ALL_NODES)
        sketch->buckets /= 2;
    return profile_scan(profile,
                        &(struct observers){sketch, true, add_sample, add_plateau, add_event,
                                            add_reading, add_charge},
                        error);
}

void sketch_fini(struct sketch *sketch)
{
    array_each(rows, &sketch->threads)
        array_fini(rows);
    array_each(series, &sketch->series) {
        free(series->sums);
        free(series->weights);
    }
    array_fini(&sketch->threads);
    array_fini(&sketch->growth.rows);
    array_fini(&sketch->gpu.rows);
    array_fini(&sketch->events);
    array_fini(&sketch->series);
    array_fini(&sketch->has_begun_task);
    intern_fini(&sketch->series_keys);
}

void sketch_shrink(struct sketch *sketch)
{
    sketch->limit =
        MIN(sketch->limit, MAX(sketch->row_count, SMALLER_BY * sketch->events.count)) / 2;
    fit_threads(sketch);
    fit_sieve(sketch, &sketch->growth);
    fit_sieve(sketch, &sketch->gpu);
    fit_events(sketch);
    if (sketch->buckets == 2)
        return;
    sketch->buckets /= 2;
    array_each(series, &sketch->series) {
        for (size_t i = 0; i < sketch->buckets; i++) {
            const float *sums = series->sums + 2 * i, *weights = series->weights + 2 * i;
            bool is_peak = series->what.gauge == RESIDENT_MEMORY;
            series->sums[i] = is_peak ? MAX(sums[0], sums[1]) : sums[0] + sums[1];
            series->weights[i] = is_peak ? MAX(weights[0], weights[1]) : weights[0] + weights[1];
        }
    }
}
