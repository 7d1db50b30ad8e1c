// The job's own threads waiting for the GIL. A framework's threads do so behind any busy task.
#include "findings/rules.h"

#define MIN_SHARE 0.3

static double weigh_holder(const struct analysis *analysis, const struct tally *tally,
                           struct time_range time, const void *context)
{
    (void)analysis, (void)time, (void)context;
    return tally->state == STATE_PYTHON;
}

static double weigh_waiter(const struct analysis *analysis, const struct tally *tally,
                           struct time_range time, const void *context)
{
    (void)time, (void)context;
    return tally->state == STATE_GIL_WAIT && is_work(analysis, tally);
}

void find_gil_contention(struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    const struct vitals *worst = survey->processes.items;
    double seconds = 0;
    array_each(vitals, &survey->processes) {
        seconds += vitals->gil_wait_seconds;
        worst = vitals->gil_wait_seconds > worst->gil_wait_seconds ? vitals : worst;
    }
    if (!is_enough(analysis, seconds) || seconds < MIN_SHARE * analysis->work_seconds)
        return;

    uint32_t process = worst - survey->processes.items;
    double share = seconds / analysis->work_seconds;
    struct line_sums holders = {0}, waiters = {0};
    revisit(analysis, process, worst->contended, weigh_holder, NULL, &holders);
    revisit(analysis, process, worst->contended, weigh_waiter, NULL, &waiters);
    struct top_line holder = line_sums_top(&holders, analysis->sites);
    struct top_line waiter = line_sums_top(&waiters, analysis->sites);
    bool is_other = waiter.amount > 0 && waiter.site.frame != holder.site.frame;

    struct finding *finding = finding_add(analysis, "gil", WEIGHT_OF_CAUSE + share);
    finding_set_process(analysis, finding, process);
    finding_set_line(analysis, finding, holder);
    finding->when = worst->contended;
    finding->message =
        say(analysis,
            "threads wait for the GIL for %.0f%% of the job's time (%s), most in %s%s%s; use more "
            "processes with one thread each, or code that releases the GIL",
            100 * share, say_seconds(analysis, seconds), say_process(analysis, process),
            holder.amount > 0
                ? say(analysis, ", where %s holds it", say_line_and_task(analysis, holder))
                : "",
            is_other ? say(analysis, " while %s waits", say_line(analysis, waiter.site)) : "");
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    finding_add_lines(analysis, finding, &holders, "seconds");
    line_sums_fini(&holders);
    line_sums_fini(&waiters);
}
