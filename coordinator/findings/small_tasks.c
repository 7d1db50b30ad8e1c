// Tasks so short that handing them out costs more than running them.
#include "findings/place.h"

#define MIN_SHARE 0.4    // of the job's time, that the framework runs for
#define MIN_OVERHEAD 1.5 // times the tasks' own time
#define MAX_TICKS 2
#define MIN_TICKS_OF_LARGE_DATA 1.4
#define GROUPS_NAMED 3

static bool is_overhead(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = site_of(analysis, tally);
    return state_is_running(tally->state) && !code_site_is_start_up(site) &&
           site.activity != ACTIVITY_SPILLING &&
           (site.is_own ? site.delegates : tally->role != THREAD_ROLE_TASK || site.is_plumbing);
}

static bool is_useful(const struct analysis *analysis, const struct tally *tally)
{
    return tally->elapsed > 0 && tally->state != STATE_GIL_WAIT && !is_overhead(analysis, tally) &&
           !code_site_is_start_up(site_of(analysis, tally));
}

static int by_count(const void *a, const void *b)
{
    const struct task_stats *first = a, *second = b;
    int order = COMPARE(second->count, first->count);
    return order ? order : COMPARE(first->group, second->group);
}

// The most numerous groups, if most runs are short; or null.
static const char *say_short_groups(struct analysis *analysis)
{
    task_stats_list groups = {0};
    size_t all = 0, brief = 0;
    array_each(group, &analysis->stats->groups) {
        all += group->count;
        if (seconds_from_ns(group->median_ns) <= MAX_TICKS * analysis->tick_seconds) {
            brief += group->count;
            array_push(&groups, *group);
        }
    }
    array_sort(&groups, by_count);
    const char *names = "";
    for (size_t i = 0; i < MIN(groups.count, GROUPS_NAMED); i++)
        names = say(analysis, "%s%s%s", names, i ? ", " : ", such as ",
                    say_string(analysis, groups.items[i].group));
    array_fini(&groups);
    return 2 * brief >= all ? names : NULL;
}

// Large data keeps a thread in one call for several ticks, and many small messages do not.
static bool moves_large_data(struct analysis *analysis)
{
    struct aggregate sums;
    double seconds = 0, stays = 0;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .filter.states = RUNNING_STATES, .by = {BY_SITE},
                              FIELD(WALL_NS) | FIELD(FACTS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        if (code_sites_get(analysis->sites, *aggregate_key(&sums, row)).activity ==
            ACTIVITY_SERIALIZING) {
            seconds += aggregate_seconds(&sums, row, FIELD_WALL_NS);
            stays += aggregate_get(&sums, row, FIELD_FACTS);
        }
    }
    aggregate_fini(&sums);
    return seconds >= MIN_TICKS_OF_LARGE_DATA * analysis->tick_seconds * stays;
}

// A request is a task too, but nobody chooses its size.
static bool has_workers(const struct analysis *analysis)
{
    array_each(tally, &analysis->stats->tallies)
        if (site_of(analysis, tally).is_serving && tally->role == THREAD_ROLE_TASK)
            return false;
    array_each(process, &analysis->profile->processes)
        if (process->row.role == WIRE__ROLE__WORKER)
            return true;
    return analysis->stats->has_workers;
}

void find_small_tasks(struct analysis *analysis)
{
    double overhead = seconds_where(analysis, is_overhead),
           useful = seconds_where(analysis, is_useful);
    if (overhead < MIN_SHARE * analysis->job_seconds || overhead < MIN_OVERHEAD * useful ||
        !is_enough(analysis, overhead) || !has_workers(analysis) || analysis->is_spilling ||
        (finding_of_kind(analysis, "serialization") && moves_large_data(analysis)))
        return;
    const char *groups = say_short_groups(analysis);
    if (!groups)
        return;
    double share = overhead / (overhead + useful);

    struct finding *finding =
        finding_add_problem(analysis, "small-tasks", share * analysis->job_seconds);

    finding->message =
        say(analysis,
            "the tasks are too small%s: the scheduler's and the framework's overhead takes %s, "
            "against %s for the work itself%s",
            groups, say_seconds(analysis, overhead), say_seconds(analysis, useful),
            say_submitter(analysis, finding));
    finding_advise(analysis, finding,
                   "make the tasks fewer and larger, with bigger chunks or batches");
    finding_add_figure(finding, "seconds", overhead);
    finding_add_figure(finding, "share", share);
}
