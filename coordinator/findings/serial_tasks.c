// Tasks that never overlap, as when their caller waits for each before it submits the next.
#include "findings/cores.h"
#include "findings/place.h"

#define MIN_SHARE 0.4
#define MIN_TASKS 6
#define MAX_AT_ONCE 1.15

static bool is_in_a_task(const struct analysis *analysis, const struct tally *tally)
{
    (void)analysis;
    return tally->role == THREAD_ROLE_TASK;
}

static bool awaits_a_result(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = site_of(analysis, tally);
    return site.is_own && site.activity == ACTIVITY_AWAITING && tally->state >= STATE_BLOCKED;
}

void find_serial_tasks(struct analysis *analysis)
{
    double elapsed = 0, seconds = 0, blocked = 0, longest = 0;
    size_t count = 0;
    array_each(tally, &analysis->stats->tallies) {
        bool counts = is_in_a_task(analysis, tally) && tally->elapsed > 0 &&
                      !code_site_is_start_up(site_of(analysis, tally));
        elapsed += counts ? tally->elapsed : 0;
        seconds += counts ? tally->seconds : 0;
        blocked += counts && tally->state >= STATE_BLOCKED ? tally->seconds : 0;
    }
    array_each(group, &analysis->stats->groups) {
        count += group->count;
        longest = MAX(longest, seconds_from_ns(group->longest_ns));
    }
    struct top_line wait = place_busiest_line(analysis, awaits_a_result);
    double waited = seconds_where(analysis, awaits_a_result);
    double cores = cores_in_all(analysis).count,
           at_once = MIN(blocked > seconds / 2 ? MAX(cores, 2) : cores, (double)count);
    // Tasks may also be far apart because the framework is busy between them.
    if (analysis->is_spilling || finding_of_kind(analysis, "small-tasks") ||
        finding_of_kind(analysis, "serialization") || count < MIN_TASKS ||
        elapsed < MIN_SHARE * analysis->job_seconds || !is_enough(analysis, seconds) ||
        seconds > MAX_AT_ONCE * elapsed || longest > seconds / 3 || waited < elapsed / 2 ||
        at_once < 2)
        return;
    struct place place = place_find(analysis, is_in_a_task);
    struct finding *finding =
        finding_add_problem(analysis, "serial-tasks", elapsed * (1 - 1 / at_once));
    finding_set_line(analysis, finding, wait);
    finding->message = say(
        analysis, "%zu tasks run one at a time for %s, while %s waits for their results%s", count,
        say_share(analysis, elapsed), say_place_and_caller(analysis, &(struct place){.top = wait}),
        place.top.amount > 0
            ? say(analysis, "; they are mostly in %s", say_line_and_task(analysis, place.top))
            : "");
    finding_add_detail(analysis, finding,
                       say(analysis, "the job's machines have %.0f cores", cores));
    finding_advise(analysis, finding,
                   "submit them all, to several workers, before waiting for any");
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", elapsed / analysis->job_seconds);
    finding_add_figure(finding, "tasks", (double)count);
}
