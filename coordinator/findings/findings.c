#include "findings/rules.h"

static rule *const causes[] = {
    find_memory,         find_stragglers,     find_slow_ranks,
    find_gil_contention, find_serialization,  find_idleness,
    find_gpu_starvation, find_cpu_starvation, find_hotspot,
};

// An agent may have slowed down, and the rate may have been set anew.
static double find_mean_tick(const struct profile *profile)
{
    double seconds = 0, ticks = 0;
    array_each(node, &profile->nodes) {
        seconds +=
            profile_selects_node(profile, node) ? seconds_from_ns(node->counts.stored_ns) : 0;
        ticks += profile_selects_node(profile, node) ? (double)node->counts.ticks : 0;
    }
    return seconds / MAX(ticks, 1);
}

static double sum_work(const struct analysis *analysis)
{
    double seconds = 0;
    array_each(tally, &analysis->stats->tallies)
        seconds += is_work(analysis, tally) ? tally->seconds : 0;
    return seconds;
}

static void find_causes(struct analysis *analysis)
{
    struct run_stats stats;
    run_stats_init(&stats, analysis->profile);
    run_stats_complete(&stats, analysis->coverage);
    analysis->stats = &stats;
    analysis->sites = &analysis->profile->sites;
    analysis->tick_seconds = find_mean_tick(analysis->profile);
    analysis->counts_waits =
        !stats.has_workers &&
        sum_work(analysis) < time_range_seconds(analysis->coverage->whole) * 3 / 4;
    analysis->work_seconds = sum_work(analysis);
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        causes[i](analysis);
    analysis->stats = NULL;
    run_stats_fini(&stats);
}

static int by_weight(const void *a, const void *b)
{
    const struct finding *first = *(struct finding *const *)a,
                         *second = *(struct finding *const *)b;
    int order = COMPARE(second->weight, first->weight);
    return order ? order : COMPARE(first->number, second->number);
}

void findings_init(struct findings *findings, struct profile *profile,
                   const struct coverage *coverage, bool wants_causes)
{
    *findings = (struct findings){0};
    struct analysis analysis = {findings, profile, .coverage = coverage};
    find_deaths(&analysis);
    // The rules weigh states against each other.
    if (wants_causes && profile->selection.states == ALL_STATES)
        find_causes(&analysis);
    find_gaps(&analysis); // last, since reading is what finds damage
    array_sort(&findings->list, by_weight);
}

void findings_fini(struct findings *findings)
{
    array_each(finding, &findings->list)
        cJSON_Delete((*finding)->evidence);
    array_fini(&findings->list);
    arena_fini(&findings->arena);
}
