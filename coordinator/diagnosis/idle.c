// Workers with no task, while their driver, client or scheduler is busy.
#include "diagnosis/rules.h"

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
static bool is_worker(const struct inquiry *inquiry, uint32_t process)
{
    const struct vitals *vitals = &inquiry->survey->processes.items[process];
    switch (inquiry->profile->processes.items[process].row.role) {
    case WIRE__ROLE__DASK_WORKER:
        return true;
    case WIRE__ROLE__RAY_WORKER:
        return !inquiry->survey->groups.count || sum_buckets(vitals->in_task) > 0;
    case WIRE__ROLE__RAY_ACTOR:
        return sum_buckets(vitals->in_task) > MIN_ACTOR_USE * stretch_seconds(vitals->seen);
    default:
        return false;
    }
}

static bool is_leader(const struct inquiry *inquiry, uint32_t process)
{
    uint32_t role = inquiry->profile->processes.items[process].row.role;
    return role == WIRE__ROLE__RAY_DRIVER || role == WIRE__ROLE__DASK_SCHEDULER ||
           (role == WIRE__ROLE__PYTHON && inquiry->survey->processes.items[process].knows_dask);
}

static struct idleness measure_idleness(const struct inquiry *inquiry)
{
    const struct survey *survey = inquiry->survey;
    struct idleness idleness = {0};
    double present[BUCKETS] = {0}, busy[BUCKETS] = {0};
    for (uint32_t process = 0; process < survey->processes.count; process++) {
        const struct vitals *vitals = &survey->processes.items[process];
        if (!is_worker(inquiry, process))
            continue;
        idleness.workers++;
        for (size_t i = 0; i < BUCKETS; i++) {
            double seconds = stretch_overlap_seconds(vitals->seen, survey_bucket(survey, i));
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
                              const struct vitals *leader, struct stretch *when)
{
    double seconds = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        struct stretch bucket = survey_bucket(survey, i);
        double busy = MIN(leader->on_its_own[i] / stretch_seconds(bucket), 1);
        double both = MAX(idleness->by_bucket[i] + busy - 1, 0);
        seconds += both * stretch_seconds(bucket);
        if (both >= MIN_SHARE / 2)
            stretch_include(when, bucket);
    }
    return seconds;
}

static double weigh(const struct inquiry *inquiry, const struct tally *tally, struct stretch time,
                    const void *context)
{
    const struct idleness *idleness = context;
    size_t bucket = survey_bucket_of(inquiry->survey, (time.start_ns + time.end_ns) / 2);
    return survey_is_own_work(inquiry->survey, tally) ? idleness->by_bucket[bucket] : 0;
}

static const char *explain(struct inquiry *inquiry, const struct ballot *ballot,
                           struct winner winner)
{
    double own_seconds = 0;
    array_each(vote, &ballot->votes)
        own_seconds += places_get(inquiry->places, vote->place).is_own ? vote->amount : 0;
    const char *line = say_line(inquiry, winner.place);
    if (own_seconds < ballot->sum / 2 || !winner.place.is_own)
        return say(inquiry,
                   "with the framework's own work, most of all in %s; make the tasks "
                   "fewer and larger",
                   line);
    return winner.place.delegates
               ? say(inquiry,
                     "handing out work in %s; make the tasks fewer and larger, and send "
                     "large data once",
                     line)
               : say(inquiry, "in %s; move that into tasks, or do it while they run", line);
}

void find_idleness(struct inquiry *inquiry)
{
    const struct survey *survey = inquiry->survey;
    if (inquiry->profile->selection.task)
        return;
    struct idleness idleness = measure_idleness(inquiry);
    struct stretch when = {0};
    uint32_t leader = 0;
    double seconds = 0;
    for (uint32_t process = 0; process < survey->processes.count; process++) {
        struct stretch its_when = {0};
        double its_seconds =
            is_leader(inquiry, process)
                ? measure_overlap(survey, &idleness, &survey->processes.items[process], &its_when)
                : 0;
        if (its_seconds > seconds) {
            leader = process;
            seconds = its_seconds;
            when = its_when;
        }
    }
    double share = seconds / stretch_seconds(inquiry->coverage->whole);
    if (!is_enough(inquiry, seconds) || share < MIN_SHARE)
        return;

    struct ballot ballot = {0};
    revisit(inquiry, leader, when, weigh, &idleness, &ballot);
    struct winner winner = ballot_winner(&ballot, inquiry->places);
    struct finding *finding = finding_add(inquiry, "idle", WEIGHT_OF_CAUSE + share);
    finding_set_process(inquiry, finding, leader);
    finding_set_line(inquiry, finding, winner);
    finding->when = when;
    finding->message = say(
        inquiry, "%s idle for %.0f%% of the run (%s) while %s is busy %s",
        idleness.workers == 1 ? "the worker is" : say(inquiry, "%zu workers are", idleness.workers),
        100 * share, say_seconds(inquiry, seconds), say_process(inquiry, leader),
        explain(inquiry, &ballot, winner));
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    finding_add_figure(finding, "workers", (double)idleness.workers);
    finding_add_lines(inquiry, finding, &ballot, "seconds");
    ballot_fini(&ballot);
}
