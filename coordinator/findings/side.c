#include "findings/side.h"

#define MIN_WORKING_SHARE 0.02

struct stay {
    struct frame function;
    uint32_t group;
    bool is_work;
};

bool side_counts(const struct side *side, const struct tally *tally)
{
    return side->takes_all || survey_is_work(&side->survey, tally, !side->survey.has_workers);
}

// A node that joined late was not there to be sampled, unless nodes take turns.
static void find_node_factors(struct side *side, const struct profile *profile)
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
    side->node_factors = allocate(coverage->count, sizeof(double));
    for (size_t i = 0; i < coverage->count; i++) {
        const struct node_coverage *node = &coverage->nodes[i];
        if (!node->covered_ns)
            continue;
        struct time_range life = {node->ranges.items->start_ns, array_last(&node->ranges)->end_ns};
        side->node_factors[i] =
            time_range_seconds(profile->run.settings.rotate_ns ? coverage->whole : life) /
            seconds_from_ns(node->covered_ns) *
            (profile->nodes.items[i].is_head ? 1 : (double)workers / (double)MAX(covered, 1));
    }
}

static void add_sample(void *context, const struct observation *seen)
{
    struct side *side = context;
    const struct profile *profile = side->survey.profile;
    if (!seen->weight_ns)
        return;
    struct tally tally = survey_add_sample(&side->survey, seen);
    uint32_t key[] = {tally.group, seen->sample.stack, tally.state, tally.role};
    uint32_t index = intern_add(&side->keys, key, sizeof key);
    uint32_t process = profile->threads.items[seen->thread].process,
             node = profile->processes.items[process].node;
    array_extend_to(&side->cells, index);
    array_extend_to(&side->stays, seen->thread);
    array_extend_to(&side->work, process);
    struct cell *cell = &side->cells.items[index];
    double earlier_seconds = cell->tally.seconds;
    cell->stack = seen->sample.stack;
    cell->tally = tally;
    cell->tally.seconds += earlier_seconds;
    cell->whole_seconds += tally.seconds * side->node_factors[node];

    struct stay *last = &side->stays.items[seen->thread];
    struct stay stay = {dictionary_frame(&profile->dictionary,
                                         code_sites_get(&side->survey.sites, tally.site).frame),
                        tally.group, side_counts(side, &tally)};
    double tick = seconds_from_ns(MAX(profile->nodes.items[node].counts.longest_period_ns, 1));
    bool is_new_task =
        stay.group != last->group || stay.is_work != last->is_work || seen->begins_task;
    cell->task_variance += is_new_task ? tick * tick : 0;
    if (is_new_task || stay.function.function != last->function.function ||
        stay.function.file != last->function.file)
        cell->function_variance += tick * tick;
    *last = stay;
    side->work.items[process] += stay.is_work ? tally.seconds : 0;
}

static void sum_processes(struct side *side, const struct profile *profile)
{
    const struct profile_process *busiest = NULL;
    double most = 0;
    for (size_t i = 0; i < side->work.count; i++) {
        double seconds = time_range_seconds(side->survey.processes.items[i].seen);
        if (side->work.items[i] <= MIN_WORKING_SHARE * seconds)
            continue;
        const struct profile_process *process = &profile->processes.items[i];
        side->process_seconds +=
            MIN(seconds, seconds_from_ns(side->coverage.nodes[process->node].covered_ns));
        side->peak_kib = MAX(side->peak_kib, rss_total_kib(process->peak));
        busiest = side->work.items[i] > most ? process : busiest;
        most = MAX(most, side->work.items[i]);
    }
    side->has_ended =
        busiest && !recording_has_process(profile->recording,
                                          profile->nodes.items[busiest->node].id, busiest->row.pid);
}

bool side_init(struct side *side, struct profile *profile, bool takes_all, struct error *error)
{
    *side = (struct side){.takes_all = takes_all};
    survey_init(&side->survey, profile);
    coverage_init(&side->coverage, profile);
    find_node_factors(side, profile);
    bool is_scanned =
        profile_scan(profile, &(struct observers){side, true, .sample = add_sample}, error);
    survey_conclude(&side->survey);
    sum_processes(side, profile);
    return is_scanned;
}

void side_fini(struct side *side)
{
    survey_fini(&side->survey);
    coverage_fini(&side->coverage);
    array_fini(&side->cells);
    intern_fini(&side->keys);
    array_fini(&side->stays);
    array_fini(&side->work);
    free(side->node_factors);
}
