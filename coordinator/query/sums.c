#include "query/sums.h"

#include "query/selector.h"

#define MAX_ATTEMPTS 4

struct summing {
    const struct query *query;
    struct selector selector;
    struct aggregate *answer;
};

static void take_facts(void *context, struct facts *facts, struct time_range range)
{
    struct summing *summing = context;
    query_add_facts(summing->query, &summing->selector, facts, range, summing->answer);
}

void sums_collect(struct profile *profile, const struct query *query, struct facts *more,
                  struct aggregate *answer)
{
    struct summing summing = {query, .answer = answer};
    selector_init(&summing.selector, profile, query->filter);
    struct time_range *range = &summing.selector.filter.range;
    if (query->grid.step_ns)
        *range = time_range_intersect(
            *range,
            (struct time_range){query->grid.origin_ns,
                                time_grid_slice(query->grid, (int64_t)query->slices).start_ns});
    struct fact_request request = {KIND_BIT(query->of),
                                   query_fields(query),
                                   .wants = query->is_rough ? WANTS_ROUGH_SUMS : WANTS_SUMS,
                                   query->grid,
                                   .context = &summing,
                                   .take = take_facts};
    if (profile->progress.ends_sums)
        request.progress = profile->progress;
    for (int attempt = 1;; attempt++) {
        query_begin_answer(query, answer);
        if (selector_read(&summing.selector, request) != READ_OVERTAKEN || attempt == MAX_ATTEMPTS)
            break;
        aggregate_fini(answer);
    }
    if (more)
        take_facts(&summing, more, *range);
    selector_fini(&summing.selector);
}

static void sum_recorded(struct profile *profile, const struct query *query,
                         struct aggregate *answer)
{
    sums_collect(profile, query, NULL, answer);
}

bool profile_has_samples(struct profile *profile)
{
    struct aggregate all;
    if (profile->threads.count)
        return true;
    sum_recorded(profile, &(struct query){FACTS_SAMPLES, .metrics = FIELD(WALL_NS)}, &all);
    bool has = all.count;
    aggregate_fini(&all);
    return has;
}

static void load_threads(struct profile *profile)
{
    struct aggregate sums;
    sum_recorded(profile,
                 &(struct query){FACTS_SAMPLES, .by = {BY_THREAD},
                                 TIME_FIELDS | FIELD(WALL_NS) | FIELD(FACTS)},
                 &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct profile_thread *thread = &profile->threads.items[*aggregate_key(&sums, row)];
        thread->wall_ns = aggregate_integer(&sums, row, FIELD_WALL_NS);
        thread->spans = aggregate_integer(&sums, row, FIELD_FACTS);
        time_range_include(&profile->processes.items[thread->process].seen,
                           aggregate_time(&sums, row));
    }
    aggregate_fini(&sums);

    // The kernel's clocks know nothing of tasks or stacks.
    if (profile->selection.task || profile->selection.conditions.count)
        return;
    sum_recorded(profile,
                 &(struct query){FACTS_USAGE, .by = {BY_THREAD}, FIELD(CPU_NS) | FIELD(STARVED_NS)},
                 &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct profile_thread *thread = &profile->threads.items[*aggregate_key(&sums, row)];
        thread->cpu_ns = aggregate_integer(&sums, row, FIELD_CPU_NS);
        thread->starved_ns = aggregate_integer(&sums, row, FIELD_STARVED_NS);
    }
    aggregate_fini(&sums);
}

static void load_peaks(struct profile *profile)
{
    struct aggregate sums;
    sum_recorded(profile,
                 &(struct query){FACTS_MEMORY, .by = {BY_PROCESS},
                                 FIELD(PRIVATE_KIB) | FIELD(SHARED_KIB) | FIELD(RESIDENT_KIB) |
                                     FIELD(LIMIT)},
                 &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct profile_process *process = &profile->processes.items[*aggregate_key(&sums, row)];
        process->peak = (struct rss){aggregate_integer(&sums, row, FIELD_PRIVATE_KIB),
                                     aggregate_integer(&sums, row, FIELD_SHARED_KIB),
                                     aggregate_integer(&sums, row, FIELD_LIMIT)};
        process->peak_resident_kib = aggregate_integer(&sums, row, FIELD_RESIDENT_KIB);
    }
    aggregate_fini(&sums);
}

static void load_counters(struct profile *profile)
{
    struct aggregate sums;
    sum_recorded(profile,
                 &(struct query){FACTS_GAUGES, .by = {BY_GAUGE, BY_NODE, BY_PROCESS, BY_DEVICE},
                                 FIELD(WALL_NS) | FIELD(INTEGRAL) | FIELD(VALUE) | FIELD(LIMIT)},
                 &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        int64_t length_ns = aggregate_integer(&sums, row, FIELD_WALL_NS),
                peak = aggregate_integer(&sums, row, FIELD_VALUE);
        double mean =
            aggregate_get(&sums, row, FIELD_INTEGRAL) * MILLISECOND / (double)MAX(length_ns, 1);
        array_push(&profile->counters,
                   (struct counter_sum){key[0], key[1], key[2], key[3], length_ns,
                                        (int64_t)CLAMP(mean + 0.5, 0, (double)peak), peak,
                                        aggregate_integer(&sums, row, FIELD_LIMIT)});
    }
    aggregate_fini(&sums);
}

void profile_load_totals(struct profile *profile)
{
    if (profile->has_totals)
        return;
    profile->has_totals = true;
    load_threads(profile);
    load_peaks(profile);
    load_counters(profile);
}

int64_t profile_count_spans(struct profile *profile)
{
    struct aggregate all;
    sum_recorded(profile,
                 &(struct query){FACTS_SAMPLES, .filter.is_by_node = true, .metrics = FIELD(FACTS)},
                 &all);
    int64_t spans = all.count ? aggregate_integer(&all, 0, FIELD_FACTS) : 0;
    aggregate_fini(&all);
    return spans;
}

void profile_learn_phases(struct profile *profile)
{
    struct aggregate sums;
    struct map totals = {0};
    sum_recorded(profile, &(struct query){FACTS_SAMPLES, .by = {BY_SITE}, FIELD(WALL_NS)}, &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct code_site site = code_sites_get(&profile->sites, *aggregate_key(&sums, row));
        uint64_t key = (uint64_t)site.frame * PHASE_COUNT + site.phase;
        map_put(&totals, key,
                map_get(&totals, key) + 1 +
                    aggregate_integer(&sums, row, FIELD_WALL_NS) / MICROSECOND);
    }
    for (size_t row = 0; row < sums.count; row++) {
        struct code_site site = code_sites_get(&profile->sites, *aggregate_key(&sums, row));
        uint64_t first = (uint64_t)site.frame * PHASE_COUNT, whole = 0;
        for (int phase = 0; phase < PHASE_COUNT; phase++)
            whole += map_get(&totals, first + phase);
        if (site.is_own && site.phase >= PHASE_OPTIMIZER && site.phase <= PHASE_DATA &&
            3 * map_get(&totals, first + site.phase) > 2 * whole)
            map_put(&profile->sites.line_phases, site.frame, site.phase);
    }
    map_fini(&totals);
    aggregate_fini(&sums);
}
