#include "query/task_stats.h"

#include "query/selector.h"

#define RUNS_AT_ONCE 4096

struct summing {
    const struct query *query;
    struct selector selector;
    struct task_runs pieces;
    struct aggregate *answer;
};

static void add_runs(struct summing *summing, const struct task_runs *runs, bool takes_asyncio)
{
    // They have passed the filter, and a test of their names is not repeated.
    struct facts facts = {0};
    summing->selector.fields = 0;
    for (size_t first = 0; first < runs->list.count; first += RUNS_AT_ONCE) {
        facts_reset(&facts, FACTS_TASKS, TASK_RUN_LABELS | TASK_RUN_METRICS);
        for (size_t i = first; i < MIN(first + RUNS_AT_ONCE, runs->list.count); i++) {
            const struct task_run *run = &runs->list.items[i];
            if (task_run_is_own(run) || (takes_asyncio && run->task_source == TASK_SOURCE_ASYNCIO))
                task_runs_push_fact(runs, run, &facts);
        }
        query_add_facts(summing->query, &summing->selector, &facts, ALL_TIME, summing->answer);
    }
    facts_fini(&facts);
}

static void take_facts(void *context, struct facts *facts, struct time_range range)
{
    struct summing *summing = context;
    if (facts->is_rollup) {
        query_add_facts(summing->query, &summing->selector, facts, range, summing->answer);
        return;
    }
    selector_choose(&summing->selector, facts, range);
    array_each(row, &summing->selector.rows)
        if (FACT(facts, TASK_SOURCE, *row) != TASK_SOURCE_ASYNCIO)
            task_runs_add_piece(&summing->pieces, facts, *row, range);
}

// False if it must be done run by run: rollups know only sampled runs of frameworks' tasks.
static bool sum_rollups(struct summing *summing, bool takes_asyncio)
{
    struct fact_request request = {KIND_BIT(FACTS_TASKS) | KIND_BIT(FACTS_OPEN_TASKS),
                                   query_fields(summing->query), .context = summing,
                                   .take = take_facts};
    if (selector_read(&summing->selector, request) != READ_WHOLE ||
        store_reader_has_timed_tasks(summing->selector.profile->reader))
        return false;
    task_runs_join(&summing->pieces);
    add_runs(summing, &summing->pieces, false);
    return summing->answer->count || !takes_asyncio;
}

void query_run_on_tasks(struct profile *profile, const struct query *query, bool takes_asyncio,
                        struct aggregate *answer)
{
    struct summing summing = {
        query, .pieces = {&profile->dictionary, .period_ns = profile->run.nominal_period_ns},
        answer};
    selector_init(&summing.selector, profile, query->filter);
    query_begin_answer(query, answer);
    if (!sum_rollups(&summing, takes_asyncio)) {
        aggregate_fini(answer);
        task_runs_fini(&summing.pieces);
        query_begin_answer(query, answer);
        query_intervals(profile, query->filter,
                        query->metrics & FIELD(RESIDENT_KIB) ? RUN_USAGE : RUN_TIMES,
                        &summing.pieces);
        add_runs(&summing, &summing.pieces, takes_asyncio);
    }
    task_runs_fini(&summing.pieces);
    selector_fini(&summing.selector);
}

// The runs of one group that took about as long.
struct bin {
    uint32_t group, number;
    size_t row;
};

static int by_group_and_duration(const void *a, const void *b)
{
    const struct bin *first = a, *second = b;
    int order = COMPARE(first->group, second->group);
    return order ? order : COMPARE(first->number, second->number);
}

// Of the run that has so many shorter ones. The longest in a bin is known, and the others are
// taken to be equal.
static int64_t duration_at(const struct aggregate *sums, const struct bin *bin,
                           const struct bin *last, size_t shorter)
{
    for (; bin < last && shorter >= (size_t)aggregate_integer(sums, bin->row, FIELD_FACTS); bin++)
        shorter -= aggregate_integer(sums, bin->row, FIELD_FACTS);
    int64_t count = aggregate_integer(sums, bin->row, FIELD_FACTS),
            longest_ns = aggregate_integer(sums, bin->row, FIELD_LONGEST_NS);
    double others_ns = (aggregate_get(sums, bin->row, FIELD_WALL_NS) - (double)longest_ns) /
                       (double)MAX(count - 1, 1);
    return (int64_t)shorter + 1 >= count ? longest_ns
                                         : (int64_t)CLAMP(others_ns + 0.5, 0, (double)longest_ns);
}

static struct task_stats describe_group(const struct aggregate *sums, const struct bin *first,
                                        const struct bin *last)
{
    struct task_stats stats = {.group = first->group};
    for (const struct bin *bin = first; bin <= last; bin++) {
        stats.count += aggregate_integer(sums, bin->row, FIELD_FACTS);
        stats.suspended_ns = MIN(
            stats.suspended_ns + aggregate_integer(sums, bin->row, FIELD_SUSPENDED_NS), MAX_AMOUNT);
        stats.peak_kib = MAX(stats.peak_kib, aggregate_integer(sums, bin->row, FIELD_RESIDENT_KIB));
        stats.added_kib = MAX(stats.added_kib, aggregate_integer(sums, bin->row, FIELD_ADDED_KIB));
    }
    size_t count = stats.count;
    stats.median_ns = (duration_at(sums, first, last, (count - 1) / 2) +
                       duration_at(sums, first, last, count / 2)) /
                      2;
    stats.upper_quartile_ns = duration_at(sums, first, last, (count - 1) * 3 / 4);
    stats.p99_ns = duration_at(sums, first, last, (count * 99 - 1) / 100);
    stats.longest_ns = aggregate_integer(sums, last->row, FIELD_LONGEST_NS);
    return stats;
}

static struct query ask_for_stats(enum run_detail detail)
{
    field_set unused =
        TIME_FIELDS | FIELD(SQUARES) | (detail == RUN_USAGE ? 0 : FIELD(RESIDENT_KIB));
    return (struct query){FACTS_TASKS, .by = {BY_TASK_GROUP, BY_DURATION_BIN},
                          TASK_RUN_METRICS & ~unused};
}

void task_stats_describe(const struct aggregate *sums, task_stats_list *groups)
{
    ARRAY(struct bin) bins = {0};
    for (size_t row = 0; row < sums->count; row++)
        array_push(&bins,
                   (struct bin){aggregate_key(sums, row)[0], aggregate_key(sums, row)[1], row});
    array_sort(&bins, by_group_and_duration);
    const struct bin *first = bins.items;
    array_each(bin, &bins) {
        if (bin == array_last(&bins) || bin[1].group != bin->group) {
            array_push(groups, describe_group(sums, first, bin));
            first = bin + 1;
        }
    }
    array_fini(&bins);
}

void task_stats_sum(struct profile *profile, enum run_detail detail, bool takes_asyncio,
                    struct aggregate *sums)
{
    struct query query = ask_for_stats(detail);
    query_run_on_tasks(profile, &query, takes_asyncio, sums);
}

void task_stats_collect(struct profile *profile, enum run_detail detail, bool takes_asyncio,
                        task_stats_list *groups)
{
    struct aggregate sums;
    task_stats_sum(profile, detail, takes_asyncio, &sums);
    task_stats_describe(&sums, groups);
    aggregate_fini(&sums);
}

void task_stats_of_runs(struct profile *profile, const struct task_runs *runs,
                        task_stats_list *groups)
{
    struct aggregate sums;
    struct query query = ask_for_stats(RUN_TIMES);
    struct summing summing = {&query, .answer = &sums};
    selector_init(&summing.selector, profile, query.filter);
    query_begin_answer(&query, &sums);
    add_runs(&summing, runs, false);
    task_stats_describe(&sums, groups);
    selector_fini(&summing.selector);
    aggregate_fini(&sums);
}
