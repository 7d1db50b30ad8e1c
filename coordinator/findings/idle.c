// Workers with no task, while their driver, client or scheduler is busy.
#include "findings/rules.h"

#define MIN_SHARE 0.3
#define MIN_IDLE 0.5
#define MIN_ACTOR_USE 0.02

struct idleness {
    double by_bucket[BUCKETS]; // the share of the workers; 0 unless it is most of them
    size_t workers;
};

static double sum_buckets(const float buckets[BUCKETS])
{
    double sum = 0;
    for (size_t i = 0; i < BUCKETS; i++)
        sum += buckets[i];
    return sum;
}

// Ray keeps spare workers, and actors that are seldom called, and nobody expects work of those.
static bool is_worker(const struct analysis *analysis, uint32_t process)
{
    const struct vitals *vitals = &analysis->survey->processes.items[process];
    switch (analysis->profile->processes.items[process].row.role) {
    case WIRE__ROLE__DASK_WORKER:
        return true;
    case WIRE__ROLE__RAY_WORKER:
        return !analysis->survey->groups.count || sum_buckets(vitals->in_task) > 0;
    case WIRE__ROLE__RAY_ACTOR:
        return sum_buckets(vitals->in_task) > MIN_ACTOR_USE * time_range_seconds(vitals->seen);
    default:
        return false;
    }
}

static bool is_leader(const struct analysis *analysis, uint32_t process)
{
    uint32_t role = analysis->profile->processes.items[process].row.role;
    return role == WIRE__ROLE__RAY_DRIVER || role == WIRE__ROLE__DASK_SCHEDULER ||
           (role == WIRE__ROLE__PYTHON && analysis->survey->processes.items[process].knows_dask);
}

static struct idleness measure_idleness(const struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    struct idleness idleness = {0};
    double present[BUCKETS] = {0}, busy[BUCKETS] = {0};
    for (uint32_t process = 0; process < survey->processes.count; process++) {
        const struct vitals *vitals = &survey->processes.items[process];
        if (!is_worker(analysis, process))
            continue;
        idleness.workers++;
        for (size_t i = 0; i < BUCKETS; i++) {
            double seconds = time_range_overlap_seconds(vitals->seen, survey_bucket(survey, i));
            present[i] += seconds;
            busy[i] += MIN(vitals->in_task[i], seconds);
        }
    }
    for (size_t i = 0; i < BUCKETS; i++)
        if (busy[i] < (1 - MIN_IDLE) * present[i])
            idleness.by_bucket[i] = 1 - busy[i] / present[i];
    return idleness;
}

// Within a bucket the order of things is unknown, so this is the least that the two can overlap.
static double measure_overlap(const struct survey *survey, const struct idleness *idleness,
                              const struct vitals *leader, struct time_range *when)
{
    double seconds = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        struct time_range bucket = survey_bucket(survey, i);
        double busy = MIN(leader->on_its_own[i] / time_range_seconds(bucket), 1);
        double both = MAX(idleness->by_bucket[i] + busy - 1, 0);
        seconds += both * time_range_seconds(bucket);
        if (both >= MIN_SHARE / 2)
            time_range_include(when, bucket);
    }
    return seconds;
}

static double weigh(const struct analysis *analysis, const struct tally *tally,
                    struct time_range time, const void *context)
{
    const struct idleness *idleness = context;
    size_t bucket = survey_bucket_of(analysis->survey, (time.start_ns + time.end_ns) / 2);
    return survey_is_own_work(analysis->survey, tally) ? idleness->by_bucket[bucket] : 0;
}

static const char *explain(struct analysis *analysis, const struct line_sums *sums,
                           struct top_line top)
{
    double own_seconds = 0;
    array_each(part, &sums->parts)
        own_seconds += code_sites_get(analysis->sites, part->site).is_own ? part->amount : 0;
    const char *line = say_line(analysis, top.site);
    if (own_seconds < sums->sum / 2 || !top.site.is_own)
        return say(analysis,
                   "with the framework's own work, most of all in %s; make the tasks "
                   "fewer and larger",
                   line);
    return top.site.delegates
               ? say(analysis,
                     "handing out work in %s; make the tasks fewer and larger, and send "
                     "large data once",
                     line)
               : say(analysis, "in %s; move that into tasks, or do it while they run", line);
}

void find_idleness(struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    if (analysis->profile->selection.task)
        return;
    struct idleness idleness = measure_idleness(analysis);
    struct time_range when = {0};
    uint32_t leader = 0;
    double seconds = 0;
    for (uint32_t process = 0; process < survey->processes.count; process++) {
        struct time_range its_when = {0};
        double its_seconds =
            is_leader(analysis, process)
                ? measure_overlap(survey, &idleness, &survey->processes.items[process], &its_when)
                : 0;
        if (its_seconds > seconds) {
            leader = process;
            seconds = its_seconds;
            when = its_when;
        }
    }
    double share = seconds / time_range_seconds(analysis->coverage->whole);
    if (!is_enough(analysis, seconds) || share < MIN_SHARE)
        return;

    struct line_sums sums = {0};
    revisit(analysis, leader, when, weigh, &idleness, &sums);
    struct top_line top = line_sums_top(&sums, analysis->sites);
    struct finding *finding = finding_add(analysis, "idle", WEIGHT_OF_CAUSE + share);
    finding_set_process(analysis, finding, leader);
    finding_set_line(analysis, finding, top);
    finding->when = when;
    finding->message =
        say(analysis, "%s idle for %.0f%% of the run (%s) while %s is busy %s",
            idleness.workers == 1 ? "the worker is"
                                  : say(analysis, "%zu workers are", idleness.workers),
            100 * share, say_seconds(analysis, seconds), say_process(analysis, leader),
            explain(analysis, &sums, top));
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    finding_add_figure(finding, "workers", (double)idleness.workers);
    finding_add_lines(analysis, finding, &sums, "seconds");
    line_sums_fini(&sums);
}
