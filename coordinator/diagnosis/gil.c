// The job's own threads waiting for the GIL. A framework's threads do so behind any busy task.
#include "diagnosis/rules.h"

#define MIN_SHARE 0.3

static double weigh_holder(const struct inquiry *inquiry, const struct tally *tally,
                           struct stretch time, const void *context)
{
    (void)inquiry, (void)time, (void)context;
    return tally->state == STATE_PYTHON;
}

static double weigh_waiter(const struct inquiry *inquiry, const struct tally *tally,
                           struct stretch time, const void *context)
{
    (void)time, (void)context;
    return tally->state == STATE_GIL_WAIT && is_work(inquiry, tally);
}

void find_gil_contention(struct inquiry *inquiry)
{
    const struct survey *survey = inquiry->survey;
    const struct vitals *worst = survey->processes.items;
    double seconds = 0;
    array_each(vitals, &survey->processes) {
        seconds += vitals->gil_wait_seconds;
        worst = vitals->gil_wait_seconds > worst->gil_wait_seconds ? vitals : worst;
    }
    if (!is_enough(inquiry, seconds) || seconds < MIN_SHARE * inquiry->work_seconds)
        return;

    uint32_t process = worst - survey->processes.items;
    double share = seconds / inquiry->work_seconds;
    struct ballot holders = {0}, waiters = {0};
    revisit(inquiry, process, worst->contended, weigh_holder, NULL, &holders);
    revisit(inquiry, process, worst->contended, weigh_waiter, NULL, &waiters);
    struct winner holder = ballot_winner(&holders, inquiry->places);
    struct winner waiter = ballot_winner(&waiters, inquiry->places);
    bool is_other = waiter.amount > 0 && waiter.place.frame != holder.place.frame;

    struct finding *finding = finding_add(inquiry, "gil", WEIGHT_OF_CAUSE + share);
    finding_set_process(inquiry, finding, process);
    finding_set_line(inquiry, finding, holder);
    finding->when = worst->contended;
    finding->message = say(
        inquiry,
        "threads wait for the GIL for %.0f%% of the job's time (%s), most in %s%s%s; use more "
        "processes with one thread each, or code that releases the GIL",
        100 * share, say_seconds(inquiry, seconds), say_process(inquiry, process),
        holder.amount > 0 ? say(inquiry, ", where %s holds it", say_line_and_task(inquiry, holder))
                          : "",
        is_other ? say(inquiry, " while %s waits", say_line(inquiry, waiter.place)) : "");
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    finding_add_lines(inquiry, finding, &holders, "seconds");
    ballot_fini(&holders);
    ballot_fini(&waiters);
}
