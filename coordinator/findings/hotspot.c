// The job's own line, or else function, that takes much of its time.
#include "findings/rules.h"

#define LINE_SHARE 0.3
#define FUNCTION_SHARE 0.5

static bool is_candidate(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = code_sites_get(analysis->sites, tally->site);
    return is_work(analysis, tally) && site.is_own &&
           !(analysis->trainers && (site.phase || site.activity == ACTIVITY_IMPORTING));
}

// Seconds by state, of the line or of its whole function.
static double sum_up(const struct analysis *analysis, struct code_site site, bool of_function,
                     double by_state[STATE_COUNT])
{
    double seconds = 0;
    array_each(tally, &analysis->stats->tallies) {
        struct code_site other = code_sites_get(analysis->sites, tally->site);
        if (is_candidate(analysis, tally) &&
            (of_function ? other.function == site.function : other.frame == site.frame)) {
            seconds += tally->seconds;
            by_state[tally->state] += tally->seconds;
        }
    }
    return seconds;
}

static const char *advise(struct analysis *analysis, struct code_site site,
                          const double by_state[STATE_COUNT])
{
    enum state most = STATE_PYTHON;
    for (enum state state = STATE_NATIVE; state < STATE_COUNT; state++)
        if (state != STATE_GIL_WAIT && by_state[state] > by_state[most])
            most = state;
    const char *callee = say_string(analysis, site.callee);
    const char *within = *callee ? say(analysis, " in %s", callee) : "";
    if (site.activity == ACTIVITY_IMPORTING)
        return "importing; import less, or keep the process for more work";
    switch (most) {
    case STATE_PYTHON:
        return *callee
                   ? say(analysis, "in %s; call that less often, or on more data at once", callee)
                   : "running Python; vectorise it, cache its result or run it less often";
    case STATE_NATIVE:
        return say(analysis,
                   "in native code%s; give that less to do, or see inside it with --native",
                   *callee ? say(analysis, " under %s", callee) : "");
    case STATE_SLEEP:
        return say(analysis, "asleep%s; shorten the wait, or wait for the event itself", within);
    case STATE_LOCK:
        return say(analysis,
                   "waiting for a lock or a native pool%s; --native shows what runs "
                   "meanwhile",
                   within);
    default:
        return say(analysis, "waiting for %s%s; fetch ahead, cache it, or do several at once",
                   say_wait(analysis, site), within);
    }
}

static void report(struct analysis *analysis, const struct line_sums *sums)
{
    struct top_line top = line_sums_top(sums, analysis->sites);
    bool of_function = top.amount < LINE_SHARE * analysis->work_seconds;
    double by_state[STATE_COUNT] = {0};
    double seconds = sum_up(analysis, top.site, of_function, by_state);
    double share = seconds / analysis->work_seconds;
    if (!is_enough(analysis, seconds) || (of_function && share < FUNCTION_SHARE))
        return;

    struct finding *finding = finding_add(analysis, "hotspot", share);
    finding_set_line(analysis, finding, top);
    finding->message = say(
        analysis, "%s takes %.0f%% of the job's time (%s)%s, mostly %s",
        say_line_and_task(analysis, top), 100 * share, say_seconds(analysis, seconds),
        of_function ? " with the rest of its function" : "", advise(analysis, top.site, by_state));
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    finding_add_lines(analysis, finding, sums, "seconds");
}

void find_hotspot(struct analysis *analysis)
{
    struct line_sums sums = {0};
    array_each(tally, &analysis->stats->tallies)
        if (is_candidate(analysis, tally))
            line_sums_add(&sums, (struct line_part){tally->site, tally->group, tally->seconds});
    if (sums.sum > 0 && !analysis->has_training_cause && !analysis->has_hung)
        report(analysis, &sums);
    line_sums_fini(&sums);
}
