#include "findings/diff_input.h"

#include "query/catalog.h"

#define MIN_WORKING_SHARE 0.02

bool diff_input_counts(const struct diff_input *side, const struct tally *tally)
{
    return side->takes_all || tally_is_work(side->stats.profile, tally, !side->stats.has_workers);
}

// A node that joined late was not there to be sampled, unless nodes take turns.
static double *find_node_factors(const struct diff_input *side, const struct profile *profile)
{
    const struct coverage *coverage = &side->coverage;
    size_t workers = 0, covered = 0;
    for (size_t i = 0; i < coverage->count; i++) {
        if (!profile->nodes.items[i].is_head &&
            profile_selects_node(profile, &profile->nodes.items[i])) {
            workers++;
            covered += coverage->nodes[i].covered_ns > 0;
        }
    }
    double *factors = allocate(coverage->count, sizeof(double));
    for (size_t i = 0; i < coverage->count; i++) {
        const struct node_coverage *node = &coverage->nodes[i];
        if (!node->covered_ns)
            continue;
        struct time_range life = {node->ranges.items->start_ns, array_last(&node->ranges)->end_ns};
        factors[i] =
            time_range_seconds(profile->run.settings.rotate_ns ? coverage->whole : life) /
            seconds_from_ns(node->covered_ns) *
            (profile->nodes.items[i].is_head ? 1 : (double)workers / (double)MAX(covered, 1));
    }
    return factors;
}

static void load_cells(struct diff_input *side, struct profile *profile)
{
    double *node_factors = find_node_factors(side, profile);
    struct intern keys = {0};
    struct aggregate sums;
    query_run(profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS, BY_STACK, BY_NODE},
                              FIELD(WALL_NS) | FIELD(TASK_ENTRIES) | FIELD(FUNCTION_ENTRIES)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        uint32_t node = key[AFTER_TALLY_LABELS + 1],
                 index = intern_add(&keys, key, (AFTER_TALLY_LABELS + 1) * sizeof *key);
        struct tally tally = tally_of(&sums, row);
        double tick = seconds_from_ns(MAX(profile->nodes.items[node].counts.longest_period_ns, 1));
        array_extend_to(&side->cells, index);
        struct cell *cell = &side->cells.items[index];
        cell->stack = key[AFTER_TALLY_LABELS];
        cell->whole_seconds += tally.seconds * node_factors[node];
        cell->task_variance += tick * tick * aggregate_get(&sums, row, FIELD_TASK_ENTRIES);
        cell->function_variance += tick * tick * aggregate_get(&sums, row, FIELD_FUNCTION_ENTRIES);
        tally.seconds += cell->tally.seconds;
        cell->tally = tally;
    }
    aggregate_fini(&sums);
    intern_fini(&keys);
    free(node_factors);
}

static void sum_processes(struct diff_input *side, struct profile *profile)
{
    struct aggregate sums;
    query_run(profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS, BY_PROCESS}, FIELD(WALL_NS)},
              &sums);
    double *work = allocate(profile->processes.count + 1, sizeof *work), most = 0;
    for (size_t row = 0; row < sums.count; row++) {
        struct tally tally = tally_of(&sums, row);
        work[aggregate_key(&sums, row)[AFTER_TALLY_LABELS]] +=
            diff_input_counts(side, &tally) ? tally.seconds : 0;
    }
    aggregate_fini(&sums);
    uint32_t busiest = 0;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        double seconds = time_range_seconds(process->seen);
        if (work[i] <= MIN_WORKING_SHARE * seconds)
            continue;
        side->process_seconds +=
            MIN(seconds, seconds_from_ns(side->coverage.nodes[process->node].covered_ns));
        side->peak_kib = MAX(side->peak_kib, process->peak_resident_kib);
        busiest = work[i] > most ? i : busiest;
        most = MAX(most, work[i]);
    }
    side->has_ended = most > 0 && !catalog_is_alive(profile, busiest);
    free(work);
}

void diff_input_init(struct diff_input *side, struct profile *profile, bool takes_all)
{
    *side = (struct diff_input){.takes_all = takes_all};
    run_stats_init(&side->stats, profile);
    coverage_init(&side->coverage, profile);
    load_cells(side, profile);
    sum_processes(side, profile);
}

void diff_input_fini(struct diff_input *side)
{
    run_stats_fini(&side->stats);
    coverage_fini(&side->coverage);
    array_fini(&side->cells);
}
