// Workers with no task, while their driver, client or scheduler is busy.
#include "findings/place.h"

#include "model/role.h"

#define MIN_SHARE 0.3
#define MIN_IDLE 0.5
#define MIN_ACTOR_USE 0.02
#define LEADERS_ASKED 16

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
    const struct process_series *series = &analysis->stats->processes.items[process];
    switch (analysis->profile->processes.items[process].row.role) {
    case WIRE__ROLE__DASK_WORKER:
        return true;
    case WIRE__ROLE__RAY_WORKER:
        return !analysis->stats->groups.count || sum_buckets(series->in_task) > 0;
    case WIRE__ROLE__RAY_ACTOR:
        return sum_buckets(series->in_task) >
               MIN_ACTOR_USE * time_range_seconds(analysis->profile->processes.items[process].seen);
    default:
        return false;
    }
}

static struct idleness measure_idleness(const struct analysis *analysis)
{
    const struct run_stats *stats = analysis->stats;
    struct idleness idleness = {0};
    double present[BUCKETS] = {0}, busy[BUCKETS] = {0};
    for (uint32_t process = 0; process < stats->processes.count; process++) {
        const struct process_series *series = &stats->processes.items[process];
        if (!is_worker(analysis, process))
            continue;
        idleness.workers++;
        for (size_t i = 0; i < BUCKETS; i++) {
            double seconds = time_range_overlap_seconds(
                analysis->profile->processes.items[process].seen, bucket_time(analysis, i));
            present[i] += seconds;
            busy[i] += MIN(series->in_task[i], seconds);
        }
    }
    for (size_t i = 0; i < BUCKETS; i++)
        if (busy[i] < (1 - MIN_IDLE) * present[i])
            idleness.by_bucket[i] = 1 - busy[i] / present[i];
    return idleness;
}

// Whether a driver would be called busy by it.
static bool is_own_work(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = site_of(analysis, tally);
    return tally->group == EMPTY_STRING && !code_site_is_start_up(site) &&
           (state_is_running(tally->state) ||
            (tally->state == STATE_IO && tally->role == THREAD_ROLE_MAIN &&
             site.activity == ACTIVITY_LOADING));
}

// A driver, client or scheduler, or a plain process that may be a client.
struct leader {
    uint32_t process;
    bool is_plain;
    int64_t cpu_ns;
    double seconds; // in which it was busy and the workers were idle
    struct time_range when;
};

// Within a bucket the order of things is unknown, so this is the least that the two can overlap.
static void measure_overlap(struct analysis *analysis, const struct idleness *idleness,
                            struct leader *leader)
{
    struct aggregate sums;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES,
                              {ONLY_PROCESS(leader->process)},
                              {TALLY_LABELS},
                              FIELD(WALL_NS),
                              analysis->stats->buckets,
                              BUCKETS,
                              may_be_rough(analysis->stats->buckets)},
              &sums);
    double busy_ns[BUCKETS] = {0};
    bool leads = !leader->is_plain;
    for (size_t row = 0; row < sums.count; row++) {
        struct tally tally = tally_of(&sums, row);
        leads |=
            tally.role != THREAD_ROLE_TASK && code_sites_get(analysis->sites, tally.site).is_client;
        for (int i = 0; i < BUCKETS && is_own_work(analysis, &tally); i++)
            busy_ns[i] += aggregate_get_at(&sums, row, i, FIELD_WALL_NS);
    }
    aggregate_fini(&sums);
    for (size_t i = 0; leads && i < BUCKETS; i++) {
        double seconds = time_range_seconds(bucket_time(analysis, i));
        double both = MAX(idleness->by_bucket[i] + MIN(busy_ns[i] / SECOND / seconds, 1) - 1, 0);
        leader->seconds += both * seconds;
        if (both >= MIN_SHARE / 2)
            time_range_include(&leader->when, bucket_time(analysis, i));
    }
}

static int by_likelihood(const void *a, const void *b)
{
    const struct leader *first = a, *second = b;
    int order = COMPARE(first->is_plain, second->is_plain);
    order = order ? order : COMPARE(second->cpu_ns, first->cpu_ns);
    return order ? order : COMPARE(first->process, second->process);
}

static struct leader find_leader(struct analysis *analysis, const struct idleness *idleness)
{
    const struct profile *profile = analysis->profile;
    size_t count = 0;
    struct leader *leaders = allocate(profile->processes.count + 1, sizeof *leaders), busiest = {0};
    array_each(thread, &profile->threads)
        leaders[thread->process].cpu_ns = MAX(leaders[thread->process].cpu_ns, thread->cpu_ns);
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        uint32_t role = profile->processes.items[i].row.role;
        if (role == WIRE__ROLE__RAY_DRIVER || role == WIRE__ROLE__DASK_SCHEDULER ||
            role_is_plain(role))
            leaders[count++] = (struct leader){i, role_is_plain(role), .cpu_ns = leaders[i].cpu_ns};
    }
    array_sort_items(leaders, count, sizeof *leaders, by_likelihood);
    for (size_t i = 0; i < MIN(count, LEADERS_ASKED); i++) {
        measure_overlap(analysis, idleness, &leaders[i]);
        busiest = leaders[i].seconds > busiest.seconds ? leaders[i] : busiest;
    }
    free(leaders);
    return busiest;
}

static double weigh(const struct analysis *analysis, const struct tally *tally, const void *context)
{
    (void)context;
    return is_own_work(analysis, tally);
}

void find_idleness(struct analysis *analysis)
{
    if (analysis->profile->selection.task || finding_of_kind(analysis, "small-tasks") ||
        finding_of_kind(analysis, "serialization"))
        return;
    struct idleness idleness = measure_idleness(analysis);
    double whole_seconds = time_range_seconds(analysis->coverage->whole), idle_seconds = 0;
    for (size_t i = 0; i < BUCKETS; i++)
        idle_seconds += idleness.by_bucket[i] * time_range_seconds(bucket_time(analysis, i));
    if (!idleness.workers || idle_seconds < MIN_SHARE * whole_seconds)
        return;
    struct leader leader = find_leader(analysis, &idleness);
    double seconds = leader.seconds, share = seconds / whole_seconds;
    if (!is_enough(analysis, seconds) || share < MIN_SHARE)
        return;

    struct line_sums sums = {0};
    weigh_process(analysis, leader.process, leader.when,
                  (struct scale){weigh, NULL, idleness.by_bucket}, &sums);
    struct top_line top = line_sums_top(&sums, analysis->sites);
    bool is_own = top.site.is_own && !top.site.delegates;
    struct finding *finding =
        finding_add_problem(analysis, "idle", seconds * (1 - 1 / (double)MAX(idleness.workers, 2)));
    finding->as_a_symptom = "the workers are idle meanwhile";
    finding_advise(analysis, finding,
                   is_own ? "move that into tasks, or do it while they run"
                          : "make the tasks fewer and larger, and send large data once");
    finding_set_process(analysis, finding, leader.process);
    finding_set_line(analysis, finding, top);
    finding->when = leader.when;
    finding->message =
        say(analysis, "%s idle for %.0f%% of the run (%s) while %s is busy %s %s",
            idleness.workers == 1 ? "the worker is"
                                  : say(analysis, "%zu workers are", idleness.workers),
            100 * share, say_seconds(analysis, seconds), say_process(analysis, leader.process),
            is_own            ? "in"
            : top.site.is_own ? "handing out work in"
                              : "with the framework's own work, most of all in",
            say_place_and_caller(analysis, &(struct place){.top = top}));
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    finding_add_figure(finding, "workers", (double)idleness.workers);
    finding_add_lines(analysis, finding, &sums, "seconds");
    line_sums_fini(&sums);
}
