// A framework that writes the job's data to disk and reads it back, since it does not fit in
// memory.
#include "findings/memory_facts.h"

#define MIN_SHARE 0.1

static bool is_spilling(const struct analysis *analysis, const struct tally *tally)
{
    return code_sites_get(analysis->sites, tally->site).activity == ACTIVITY_SPILLING;
}

// The process that spills most, and how many do.
static uint32_t find_spiller(struct analysis *analysis, size_t *count)
{
    struct aggregate sums;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .by = {BY_PROCESS, BY_SITE}, FIELD(WALL_NS)}, &sums);
    double *by_process = allocate(analysis->profile->processes.count + 1, sizeof *by_process);
    uint32_t most = 0;
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        if (code_sites_get(analysis->sites, key[1]).activity != ACTIVITY_SPILLING)
            continue;
        *count += by_process[key[0]] == 0;
        by_process[key[0]] += aggregate_get(&sums, row, FIELD_WALL_NS) + 1;
        most = by_process[key[0]] > by_process[most] ? key[0] : most;
    }
    free(by_process);
    aggregate_fini(&sums);
    return most;
}

void find_spilling(struct analysis *analysis)
{
    double seconds = 0, other_seconds = 0;
    array_each(tally, &analysis->stats->tallies) {
        seconds += is_spilling(analysis, tally) ? tally->seconds : 0;
        other_seconds +=
            !is_spilling(analysis, tally) && is_work(analysis, tally) ? tally->seconds : 0;
    }
    double share = seconds / (seconds + other_seconds);
    if (!is_enough(analysis, seconds) || share < MIN_SHARE)
        return;
    size_t count = 0;
    uint32_t process = find_spiller(analysis, &count);
    struct limit limit = limit_of(analysis, process);
    struct finding *finding =
        finding_add_problem(analysis, "spill", seconds / (double)MAX(count, 1));
    finding_set_process(analysis, finding, process);
    finding_advise(analysis, finding,
                   "keep less of it in memory at once, or add memory or workers");
    finding->message = say(
        analysis,
        "%s spilling data to disk and reading it back for %.0f%% of the job's time (%s), because "
        "the data exceeds %s",
        count > 1 ? say(analysis, "%zu workers are", count)
                  : say(analysis, "%s is", say_process(analysis, process)),
        100 * share, say_seconds(analysis, seconds),
        limit.is_of_the_node ? "the memory that it may use, such as the object store's"
                             : say(analysis, "%s %s%s", limit.name, say_memory(analysis, limit.kib),
                                   count > 1 ? " for each" : ""));
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    if (!limit.is_of_the_node)
        finding_add_figure(finding, "limit_bytes", limit.kib * KIB);
    analysis->is_spilling = true;
}
