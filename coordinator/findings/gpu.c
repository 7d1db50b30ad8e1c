// A GPU that is idle while a process that holds it computes on the CPU, or waits for data.
#include "findings/rules.h"

#define MIN_SHARE 0.4
#define SUSPECTS_VISITED 8

// One process's use of one GPU.
struct tenancy {
    uint32_t process, device;
    double idle_shares[BUCKETS]; // of the GPU
    double seconds, idle_seconds;
    struct time_range when;
};

// `use` has the gauges by bucket.
static struct tenancy measure(const struct analysis *analysis, const struct aggregate *use,
                              const struct counter_sum *holding)
{
    struct tenancy tenancy = {holding->process, .device = holding->device};
    const uint32_t wanted[] = {WIRE__GAUGE__GPU_USE, holding->node, WHOLE_NODE, holding->device};
    size_t row;
    if (!aggregate_find(use, wanted, &row))
        return tenancy;
    for (int i = 0; i < BUCKETS; i++) {
        double measured_ns = aggregate_get_at(use, row, i, FIELD_WALL_NS);
        double used_ns = aggregate_get_at(use, row, i, FIELD_INTEGRAL) * MILLISECOND / PER_MILLE;
        double idle_share = tenancy.idle_shares[i] =
            measured_ns > 0 ? MAX(1 - used_ns / measured_ns, 0) : 0;
        double seconds = MIN(
            time_range_overlap_seconds(analysis->profile->processes.items[holding->process].seen,
                                       bucket_time(analysis, i)),
            measured_ns / SECOND);
        tenancy.seconds += seconds;
        tenancy.idle_seconds += seconds * idle_share;
        if (seconds > 0 && idle_share >= MIN_SHARE)
            time_range_include(&tenancy.when, bucket_time(analysis, i));
    }
    return tenancy;
}

// A process that waits for a request, or for its peers, has nothing to give the GPU.
static bool is_preparing(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = code_sites_get(analysis->sites, tally->site);
    if (site.activity == ACTIVITY_COLLECTIVE || site.activity == ACTIVITY_IMPORTING ||
        (!site.is_own && tally->role != THREAD_ROLE_TASK))
        return false;
    bool waits_for_data = site.activity == ACTIVITY_LOADING ||
                          (tally->role == THREAD_ROLE_TASK &&
                           (tally->state == STATE_IO || site.activity == ACTIVITY_QUEUEING));
    return state_is_running(tally->state) || (tally->role <= THREAD_ROLE_MAIN && waits_for_data);
}

static double weigh(const struct analysis *analysis, const struct tally *tally, const void *context)
{
    (void)context;
    return is_preparing(analysis, tally);
}

static void report(struct analysis *analysis, const struct tenancy *tenancy, size_t others,
                   const struct line_sums *sums)
{
    struct top_line top = line_sums_top(sums, analysis->sites);
    double share = tenancy->idle_seconds / tenancy->seconds;
    struct buffer gpu = {0};
    profile_label_gpu(analysis->profile, tenancy->device, false, &gpu);
    struct finding *finding =
        finding_add_problem(analysis, "gpu-starved", MIN(sums->sum, tenancy->idle_seconds));
    finding_advise(analysis, finding,
                   "prepare batches ahead in other processes, or move that work to the GPU");
    finding_set_process(analysis, finding, tenancy->process);
    finding_set_line(analysis, finding, top);
    finding->when = tenancy->when;
    finding->as_a_symptom =
        say(analysis, "%s is idle for %.0f%% of the time", buffer_text(&gpu), 100 * share);
    finding->message =
        say(analysis, "%s is idle for %.0f%% of the time (%s)%s while %s is in %s",
            buffer_text(&gpu), 100 * share, say_seconds(analysis, tenancy->idle_seconds),
            others ? say(analysis, ", like those of %zu more processes,", others) : "",
            say_process(analysis, tenancy->process), say_line_and_task(analysis, top));
    cJSON_AddStringToObject(finding->evidence, "gpu", buffer_text(&gpu));
    finding_add_figure(finding, "seconds", tenancy->idle_seconds);
    finding_add_figure(finding, "share", share);
    finding_add_lines(analysis, finding, sums, "seconds");
    buffer_fini(&gpu);
}

static int by_idleness(const void *a, const void *b)
{
    const struct tenancy *first = a, *second = b;
    int order = COMPARE(second->idle_seconds, first->idle_seconds);
    return order ? order : COMPARE(first->process, second->process);
}

// A process may open every GPU and use one, so it is judged by its busiest.
static void list_tenancies(const struct analysis *analysis, struct tenancy by_process[])
{
    struct aggregate use = {0};
    array_each(sum, &analysis->profile->counters) {
        if (sum->gauge != WIRE__GAUGE__GPU_MEMORY || sum->process == WHOLE_NODE)
            continue;
        if (!use.metrics)
            query_run(analysis->profile,
                      &(struct query){
                          FACTS_GAUGES, .by = {BY_GAUGE, BY_NODE, BY_PROCESS, BY_DEVICE},
                          FIELD(WALL_NS) | FIELD(INTEGRAL), analysis->stats->buckets, BUCKETS},
                      &use);
        struct tenancy tenancy = measure(analysis, &use, sum), *known = &by_process[sum->process];
        if (tenancy.seconds > 0 &&
            (known->seconds <= 0 || tenancy.idle_seconds < known->idle_seconds))
            *known = tenancy;
    }
    aggregate_fini(&use);
}

void find_gpu_starvation(struct analysis *analysis)
{
    size_t count = analysis->stats->processes.count, idle = 0;
    struct tenancy *tenancies = allocate(count, sizeof *tenancies);
    list_tenancies(analysis, tenancies);
    for (size_t i = 0; i < count; i++)
        if (is_enough(analysis, tenancies[i].idle_seconds) &&
            tenancies[i].idle_seconds >= MIN_SHARE * tenancies[i].seconds)
            tenancies[idle++] = tenancies[i];
    array_sort_items(tenancies, idle, sizeof *tenancies, by_idleness);
    bool is_found = false;
    for (size_t i = 0; !is_found && i < MIN(idle, SUSPECTS_VISITED); i++) {
        struct line_sums sums = {0};
        weigh_process(analysis, tenancies[i].process, tenancies[i].when,
                      (struct scale){weigh, NULL, tenancies[i].idle_shares}, &sums);
        if ((is_found = sums.sum >= tenancies[i].idle_seconds / 2))
            report(analysis, &tenancies[i], idle - 1, &sums);
        line_sums_fini(&sums);
    }
    free(tenancies);
}
