// One task, or one worker or node, that takes much longer than the others over the same work.
#include "findings/place.h"

#include <math.h>

#define MIN_TASKS 4
#define TASK_FACTOR 3
#define OUTLIER_FACTOR 10 // such a task counts with a third of the share
#define MIN_OUTLIER_SECONDS 0.5
#define PLACE_FACTOR 1.7
#define MIN_SIGMAS 4
#define MIN_SHARE 0.15
#define MIN_TICKS 3
#define SUSPECTS_REPORTED 2

enum culprit {
    ONE_TASK,
    ONE_WORKER,
    ONE_NODE
};

struct suspect {
    enum culprit culprit;
    const struct task_stats *group;
    const char *key;  // of the one task
    uint32_t process; // for a node, its process with the most of the group
    struct time_range when;
    size_t count, peers;
    double seconds, usual_seconds; // of one task
    double share;                  // of the run, that it adds
    double cpu_seconds;            // of the one task
};

// Only the runs of the process that had it are read.
static void find_longest(struct analysis *analysis, const struct worker_task_stats *worker,
                         struct suspect *suspect)
{
    struct task_runs runs;
    query_intervals(analysis->profile, (struct filter){ONLY_PROCESS(worker->process)}, RUN_USAGE,
                    &runs);
    array_each(run, &runs.list) {
        if (run->group == worker->group && task_run_is_own(run) &&
            time_range_seconds(run->time) > time_range_seconds(suspect->when)) {
            suspect->key = arena_text(&analysis->findings->arena, task_run_name(&runs, run));
            suspect->when = run->time;
            suspect->cpu_seconds =
                run->cpu_ns == UNMEASURED ? suspect->seconds : seconds_from_ns(run->cpu_ns);
        }
    }
    task_runs_fini(&runs);
}

// The workers are those of the group.
static struct suspect suspect_task(struct analysis *analysis, const struct task_stats *group,
                                   const struct worker_task_stats *workers, size_t count)
{
    double seconds = seconds_from_ns(group->longest_ns), usual = seconds_from_ns(group->median_ns);
    double share = (seconds - usual) / time_range_seconds(analysis->coverage->whole);
    bool is_far_out = seconds >= OUTLIER_FACTOR * seconds_from_ns(group->upper_quartile_ns) &&
                      share >= MIN_SHARE / 3;
    // Against the upper quartile, so that a wide spread is no outlier.
    bool is_large = is_enough(analysis, seconds) && share >= MIN_SHARE;
    if (!count || group->count < MIN_TASKS ||
        seconds < TASK_FACTOR * seconds_from_ns(group->upper_quartile_ns) ||
        !(is_large || (is_far_out && seconds >= MIN_OUTLIER_SECONDS)))
        return (struct suspect){0};
    const struct worker_task_stats *worker = workers;
    for (size_t i = 0; i < count; i++)
        worker = workers[i].longest_ns > worker->longest_ns ? &workers[i] : worker;
    struct suspect suspect = {ONE_TASK,         group,   "",    worker->process, {0}, 1,
                              group->count - 1, seconds, usual, share,           0};
    find_longest(analysis, worker, &suspect);
    // A worker's first task may only be warming it up.
    return is_large || suspect.when.start_ns > worker->span.start_ns ? suspect
                                                                     : (struct suspect){0};
}

// `own` is the sum over a worker or node, and `busiest` the largest of its parts.
static struct suspect suspect_place(const struct analysis *analysis,
                                    const struct worker_task_stats *all,
                                    const struct worker_task_stats *own,
                                    const struct worker_task_stats *busiest)
{
    struct worker_task_stats rest = {.count = all->count - own->count,
                                     .seconds = all->seconds - own->seconds,
                                     .squares = all->squares - own->squares};
    if (own->count < MIN_TASKS || rest.count < MIN_TASKS)
        return (struct suspect){0};
    double mean = own->seconds / (double)own->count, usual = rest.seconds / (double)rest.count;
    if (mean < PLACE_FACTOR * usual || mean < MIN_TICKS * analysis->tick_seconds ||
        mean - usual < MIN_SIGMAS * sqrt(worker_task_stats_variance_of_mean(own) +
                                         worker_task_stats_variance_of_mean(&rest)) ||
        !is_enough(analysis, own->seconds))
        return (struct suspect){0};
    double excess = MIN(busiest->seconds, time_range_seconds(busiest->span)) * (1 - usual / mean);
    return (struct suspect){ONE_WORKER,
                            NULL,
                            NULL,
                            busiest->process,
                            busiest->span,
                            own->count,
                            rest.count,
                            mean,
                            usual,
                            excess / time_range_seconds(analysis->coverage->whole),
                            0};
}

static uint32_t node_of(const struct analysis *analysis, uint32_t process)
{
    return analysis->profile->processes.items[process].node;
}

struct node_sum {
    struct worker_task_stats sum;
    const struct worker_task_stats *busiest;
};

// The workers are those of one group.
static struct suspect suspect_places(const struct analysis *analysis,
                                     const struct worker_task_stats *workers, size_t count)
{
    struct worker_task_stats all = {0};
    struct intern keys = {0};
    ARRAY(struct node_sum) nodes = {0};
    for (const struct worker_task_stats *worker = workers; worker < workers + count; worker++) {
        uint32_t index =
            intern_add(&keys, &(uint32_t){node_of(analysis, worker->process)}, sizeof index);
        array_extend_to(&nodes, index);
        struct node_sum *node = &nodes.items[index];
        worker_task_stats_add(&all, worker);
        worker_task_stats_add(&node->sum, worker);
        if (!node->busiest || worker->seconds > node->busiest->seconds)
            node->busiest = worker;
    }
    struct suspect worst = {0};
    for (const struct worker_task_stats *worker = workers; worker < workers + count; worker++) {
        struct suspect one = suspect_place(analysis, &all, worker, worker);
        worst = one.share > worst.share ? one : worst;
    }
    // A node's worker is as slow as the node, unless the fault is the worker's own.
    double bar = worst.share * 0.8;
    array_each(each, &nodes) {
        struct suspect node = suspect_place(analysis, &all, &each->sum, each->busiest);
        if (node.share > bar) {
            worst = node;
            worst.culprit = ONE_NODE;
            bar = node.share;
        }
    }
    array_fini(&nodes);
    intern_fini(&keys);
    return worst;
}

static double weigh(const struct analysis *analysis, const struct tally *tally, const void *group)
{
    return tally->role == THREAD_ROLE_TASK && !tally_waits_for_a_helper(analysis->profile, tally) &&
           tally->group == ((const struct task_stats *)group)->group;
}

// Seconds by line in one of the suspect's tasks, less those in a usual one. Returns its imports'.
static double compare(struct analysis *analysis, const struct suspect *suspect,
                      struct line_sums *difference)
{
    struct line_sums own = {0}, rest = {0};
    weigh_process(analysis, suspect->process, suspect->when,
                  (struct scale){weigh, .context = suspect->group}, &own);
    array_each(tally, &analysis->stats->tallies)
        if (weigh(analysis, tally, suspect->group) > 0)
            line_sums_add(&rest, (struct line_part){tally->site, tally->group, tally->seconds});
    double importing_seconds = 0;
    array_each(part, &own.parts) {
        struct code_site site = code_sites_get(analysis->sites, part->site);
        double seconds = part->amount / own.sum * suspect->seconds;
        line_sums_add(&rest, (struct line_part){part->site, part->group, -part->amount});
        line_sums_add(difference, (struct line_part){part->site, part->group, seconds});
        importing_seconds += site.activity == ACTIVITY_IMPORTING ? seconds : 0;
    }
    array_each(part, &rest.parts)
        if (rest.sum > 0)
            line_sums_add(difference,
                          (struct line_part){part->site, part->group,
                                             -part->amount / rest.sum * suspect->usual_seconds});
    line_sums_fini(&own);
    line_sums_fini(&rest);
    return importing_seconds;
}

static const char *describe(struct analysis *analysis, const struct suspect *suspect)
{
    const char *group = say_string(analysis, suspect->group->group);
    const char *seconds = say_seconds(analysis, suspect->seconds);
    const char *usual = say_seconds(analysis, suspect->usual_seconds);
    const char *process = say_process(analysis, suspect->process);
    if (suspect->culprit == ONE_TASK)
        return say(
            analysis,
            "task %s is a straggler: it ran for %s in %s, while the median of %zu %s tasks is %s",
            say(analysis, "%.200s", suspect->key), seconds, process, suspect->group->count, group,
            usual);
    return say(analysis, "%s tasks take %s %s %.255s and %s elsewhere", group, seconds,
               suspect->culprit == ONE_NODE ? "on node" : "in",
               suspect->culprit == ONE_NODE
                   ? analysis->profile->nodes.items[node_of(analysis, suspect->process)].name
                   : process,
               usual);
}

// While it ran, other workers had nothing to do, and could have shared its work.
static double estimate_saving(const struct analysis *analysis, const struct suspect *suspect)
{
    const struct run_stats *stats = analysis->stats;
    double at_once[BUCKETS] = {0}, most = 0, idle_seconds = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        array_each(series, &stats->processes)
            at_once[i] += series->in_task[i] / seconds_from_ns(stats->buckets.step_ns);
        most = MAX(most, at_once[i]);
    }
    double excess = suspect->share * time_range_seconds(stats->whole);
    if (suspect->culprit != ONE_TASK || most < 1.5)
        return excess;
    for (size_t i = 0; i < BUCKETS; i++)
        idle_seconds += (1 - at_once[i] / most) *
                        time_range_overlap_seconds(suspect->when, bucket_time(analysis, i));
    return MIN(suspect->share < MIN_SHARE ? MAX(idle_seconds, excess / most) : idle_seconds,
               excess);
}

// A slow node would slow its other tasks too, or leave them waiting for a CPU.
static const char *say_why(struct analysis *analysis, const struct suspect *suspect,
                           struct code_site site)
{
    struct aggregate sums;
    double running_ns = 0, wall_ns = 0;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES,
                              {suspect->when, ONLY_PROCESS(suspect->process)},
                              {BY_SITE, BY_STATE},
                              .metrics = FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        double ns = code_sites_get(analysis->sites, key[0]).frame == site.frame
                        ? aggregate_get(&sums, row, FIELD_WALL_NS)
                        : 0;
        wall_ns += ns;
        running_ns += key[1] < STATE_BLOCKED ? ns : 0;
    }
    aggregate_fini(&sums);
    if (running_ns < wall_ns / 2)
        return say(analysis, ", waiting for %s", say_wait(analysis, site));
    if (suspect->culprit != ONE_TASK)
        return "";
    return suspect->cpu_seconds >= TASK_FACTOR * suspect->usual_seconds
               ? say(analysis,
                     "; it used %s of CPU, so its node was not just busy, and its input is "
                     "probably larger (skew)",
                     say_seconds(analysis, suspect->cpu_seconds))
               : "; it had little CPU, so its node was busy";
}

// A framework's task may do nothing but wait for one of the job's.
static bool is_work_of(const struct analysis *analysis, const struct task_stats *group)
{
    double seconds = 0, waiting_seconds = 0;
    array_each(tally, &analysis->stats->tallies) {
        if (tally->group == group->group)
            *(tally_waits_for_a_helper(analysis->profile, tally) ? &waiting_seconds : &seconds) +=
                tally->seconds;
    }
    return seconds > waiting_seconds / 5;
}

static void report(struct analysis *analysis, const struct suspect *suspect)
{
    static const char *const advice[] = {
        [ONE_TASK] = "split that task's input, or spread its keys more evenly",
        [ONE_WORKER] = "see what that worker holds or is given that the others are not",
        [ONE_NODE] = "check that node's hardware, load and link to the data, or take it out",
    };
    struct line_sums difference = {0};
    double importing_seconds = compare(analysis, suspect, &difference);
    struct top_line top = line_sums_top(&difference, analysis->sites);
    // A worker's first task also loads the libraries.
    double saving_seconds = estimate_saving(analysis, suspect);
    if (top.amount > 0 && is_work_of(analysis, suspect->group) &&
        importing_seconds < (suspect->seconds - suspect->usual_seconds) / 2 &&
        saving_seconds >= MIN(MIN_SHARE / 2, suspect->share / 4) * analysis->job_seconds) {
        struct finding *finding = finding_add_problem(analysis, "straggler", saving_seconds);
        finding_set_process(analysis, finding, suspect->process);
        finding_set_line(analysis, finding, top);
        finding->pid = suspect->culprit == ONE_NODE ? 0 : finding->pid;
        finding->key = suspect->key;
        finding->when = suspect->when;
        finding->message =
            say(analysis, "%s, and %s of the difference is in %s%s", describe(analysis, suspect),
                say_seconds(analysis, top.amount),
                say_place_and_caller(analysis,
                                     &(struct place){.top = {top.site, .amount = top.amount}}),
                say_why(analysis, suspect, top.site));
        finding->as_a_symptom = describe(analysis, suspect);
        finding_advise(analysis, finding, advice[suspect->culprit]);
        finding_add_figure(finding, "seconds", suspect->seconds);
        finding_add_figure(finding, "usual_seconds", suspect->usual_seconds);
        finding_add_figure(finding, "tasks", (double)suspect->count);
        finding_add_figure(finding, "peers", (double)suspect->peers);
        finding_add_lines(analysis, finding, &difference, "seconds");
    }
    line_sums_fini(&difference);
}

static int by_share(const void *a, const void *b)
{
    return COMPARE(((const struct suspect *)b)->share, ((const struct suspect *)a)->share);
}

void find_stragglers(struct analysis *analysis)
{
    struct run_stats *stats = analysis->stats;
    ARRAY(struct suspect) suspects = {0};
    size_t next = 0;
    array_each(group, &stats->groups) {
        size_t first = next;
        while (next < stats->workers.count && stats->workers.items[next].group == group->group)
            next++;
        struct suspect task =
            suspect_task(analysis, group, stats->workers.items + first, next - first);
        struct suspect site = suspect_places(analysis, stats->workers.items + first, next - first);
        site.group = group;
        if (task.share > 0 || site.share >= MIN_SHARE)
            array_push(&suspects, task.share > site.share ? task : site);
    }
    array_sort(&suspects, by_share);
    for (size_t i = 0; i < MIN(suspects.count, SUSPECTS_REPORTED); i++)
        report(analysis, &suspects.items[i]);
    array_fini(&suspects);
}
