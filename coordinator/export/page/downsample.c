#include "export/page/downsample.h"
#include "facts/event_kinds.h"

#define ROUGH_SLICES 256
#define SMALLER_BY 8 // the other kinds of row than time's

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
        row.from = time_round_up(row.from, step);
        row.to = time_round_up(row.to, step);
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

static void fit_events(const struct downsample *downsample, struct event_rows *events)
{
    while (events->rows.count > downsample->limit / SMALLER_BY) {
        size_t kept = 0;
        events->step_ns = 2 * MAX(events->step_ns, MICROSECOND);
        array_each(event, &events->rows)
            if (time_range_meets_step(event->time, events->step_ns))
                events->rows.items[kept++] = *event;
        events->rows.count = kept;
    }
}

static void add_amount(struct downsample *downsample, struct amount_rows *amounts,
                       const struct observation *seen, int64_t amount)
{
    struct downsample_row row = {time_round_up(amounts->sum, amounts->step),
                                 time_round_up(amounts->sum + amount, amounts->step),
                                 MAX(MAX(seen->time.start_ns, seen->time.end_ns - MICROSECOND), 1),
                                 seen->thread,
                                 seen->group,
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
    if (seen->growth_kib > 0 && downsample->scans_amounts)
        add_amount(downsample, &downsample->growth, seen, seen->growth_kib);
    array_extend_to(&downsample->threads, seen->thread);
    array_extend_to(&downsample->has_begun_task, seen->thread);
    bool *has_begun_task = &downsample->has_begun_task.items[seen->thread];
    downsample_rows *rows = &downsample->threads.items[seen->thread];
    int64_t step_ns = MAX(downsample->step_ns, MICROSECOND),
            last_ns = rows->count ? array_last(rows)->to : 0;
    struct downsample_row row = {time_round_up(seen->time.start_ns, step_ns),
                                 time_round_up(seen->time.end_ns, step_ns),
                                 0,
                                 seen->thread,
                                 seen->group,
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
    struct time_range time = {event->start_ns, event->end_ns};
    const struct event_kind *kind = event_kind(event->kind);
    struct event_rows *events = kind->is_of_a_stream ? &downsample->kernels : &downsample->events;
    if (!kind->is_on_the_page || !time_range_meets_step(time, events->step_ns))
        return;
    struct downsample_event kept = {event->process, event->kind,
                                    dictionary_add_string(dictionary, event->name), 0, time};
    kept.details = dictionary_add_string(dictionary, event->details);
    array_push(&events->rows, kept);
    fit_events(downsample, events);
}

// Each counts at the middle of its slice.
static void add_rough_amounts(struct downsample *downsample, struct time_range range)
{
    struct query query = {FACTS_SAMPLES,
                          .by = {BY_THREAD, BY_STACK, BY_TASK_GROUP, BY_TASK_SOURCE},
                          FIELD(GROWTH_KIB) | FIELD(GPU_NS),
                          time_grid_cover(range, ROUGH_SLICES),
                          ROUGH_SLICES,
                          true};
    struct aggregate sums;
    query_run(downsample->profile, &query, &sums);
    for (int slice = 0; slice < ROUGH_SLICES; slice++) {
        struct time_range time = time_range_intersect(time_grid_slice(query.grid, slice), range);
        int64_t middle_ns = (time.start_ns + time.end_ns) / 2;
        for (size_t row = 0; row < sums.count; row++) {
            const uint32_t *key = aggregate_key(&sums, row);
            struct observation seen = {key[0],
                                       {key[1], key[2], .task_source = key[3]},
                                       key[2],
                                       .time = {middle_ns, middle_ns}};
            add_amount(downsample, &downsample->growth, &seen,
                       (int64_t)aggregate_get_at(&sums, row, slice, FIELD_GROWTH_KIB));
            add_amount(downsample, &downsample->gpu, &seen,
                       (int64_t)aggregate_get_at(&sums, row, slice, FIELD_GPU_NS));
        }
    }
    aggregate_fini(&sums);
}

// Near to the one that will be needed, so that the scan can leave out what would be dropped.
static int64_t choose_first_step(const struct profile *profile, size_t limit)
{
    for (int64_t step_ns = 0;; step_ns = 2 * MAX(step_ns, profile->run.nominal_period_ns)) {
        double rows = 0;
        array_each(thread, &profile->threads)
            rows += (double)(step_ns ? MIN(thread->spans, thread->wall_ns / step_ns + 1)
                                     : thread->spans);
        if (rows / 2 <= (double)MAX(limit, 2 * profile->threads.count) || step_ns >= HOUR)
            return step_ns;
    }
}

void downsample_init(struct downsample *downsample, struct profile *profile,
                     struct time_range range, size_t limit, bool wants_amounts)
{
    profile_load_totals(profile);
    int64_t step_ns = choose_first_step(profile, limit);
    *downsample = (struct downsample){profile, limit, .step_ns = step_ns,
                                      .scans_amounts = wants_amounts && step_ns < FINEST_SLICE_NS};
    bool scans_amounts = downsample->scans_amounts;
    if (wants_amounts && !scans_amounts)
        add_rough_amounts(downsample, range);
    profile_scan(profile, &(struct scan){.resolution_ns = step_ns,
                                         scans_amounts,
                                         .context = downsample,
                                         add_sample,
                                         scans_amounts ? add_gpu_sample : NULL,
                                         .event = add_event});
}

void downsample_fini(struct downsample *downsample)
{
    array_each(rows, &downsample->threads)
        array_fini(rows);
    array_fini(&downsample->threads);
    array_fini(&downsample->growth.rows);
    array_fini(&downsample->gpu.rows);
    array_fini(&downsample->events.rows);
    array_fini(&downsample->kernels.rows);
    array_fini(&downsample->has_begun_task);
}

void downsample_shrink(struct downsample *downsample)
{
    downsample->limit =
        MIN(downsample->limit,
            MAX(downsample->row_count,
                SMALLER_BY * MAX(downsample->events.rows.count, downsample->kernels.rows.count))) /
        2;
    fit_threads(downsample);
    fit_amount_rows(downsample, &downsample->growth);
    fit_amount_rows(downsample, &downsample->gpu);
    fit_events(downsample, &downsample->events);
    fit_events(downsample, &downsample->kernels);
}
