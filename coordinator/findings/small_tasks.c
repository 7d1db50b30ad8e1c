// Tasks so short that handing them out costs more than running them.
#include "findings/place.h"

#define MIN_SHARE 0.4    // of the job's time, that the framework runs for
#define MIN_OVERHEAD 1.5 // times the tasks' own time
#define MAX_TICKS 2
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
    return is_work(analysis, tally) && tally->state != STATE_GIL_WAIT &&
           !is_overhead(analysis, tally) && !code_site_is_start_up(site_of(analysis, tally));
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

static struct top_line find_submitting_line(struct analysis *analysis)
{
    struct line_sums lines = {0};
    array_each(tally, &analysis->stats->tallies) {
        struct code_site site = site_of(analysis, tally);
        if (site.is_own && site.delegates && tally->role == THREAD_ROLE_MAIN &&
            !code_site_is_start_up(site))
            line_sums_add(&lines, (struct line_part){tally->site, .amount = tally->seconds});
    }
    struct top_line top = line_sums_top(&lines, analysis->sites);
    line_sums_fini(&lines);
    return top;
}

// A request is a task too, but nobody chooses its size.
static bool has_workers(const struct analysis *analysis)
{
    array_each(tally, &analysis->stats->tallies)
        if (site_of(analysis, tally).is_serving)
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
        !is_enough(analysis, overhead) || !has_workers(analysis) ||
        finding_of_kind(analysis, "serialization") || analysis->is_spilling)
        return;
    const char *groups = say_short_groups(analysis);
    if (!groups)
        return;
    double share = overhead / (overhead + useful);
    struct top_line line = find_submitting_line(analysis);
    struct finding *finding =
        finding_add_problem(analysis, "small-tasks", share * analysis->job_seconds);
    finding_set_line(analysis, finding, line);
    finding->message =
        say(analysis,
            "the tasks are too small%s: the scheduler's and the framework's overhead takes %s, "
            "against %s for the work itself%s",
            groups, say_seconds(analysis, overhead), say_seconds(analysis, useful),
            line.amount > 0 ? say(analysis, ", under %s",
                                  say_place_and_caller(analysis, &(struct place){.top = line}))
                            : "");
    finding_advise(analysis, finding,
                   "make the tasks fewer and larger, with bigger chunks or batches");
    finding_add_figure(finding, "seconds", overhead);
    finding_add_figure(finding, "share", share);
}
