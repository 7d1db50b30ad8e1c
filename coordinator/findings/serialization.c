// Time spent turning objects into bytes, moving them, and turning them back.
#include "findings/place.h"

#include <string.h>

#define MIN_SHARE 0.2
#define LINES_READ 16

static bool calls_pickle(const struct analysis *analysis, struct code_site site)
{
    const char *line = text_of_line(analysis, site);
    return strstr(line, "pickle.dump") || strstr(line, "pickle.load");
}

static void find_pickling_lines(const struct analysis *analysis, struct map *frames)
{
    struct line_sums leaves = {0};
    struct top_line lines[LINES_READ];
    array_each(tally, &analysis->stats->tallies) {
        struct code_site site = code_sites_get(analysis->sites, tally->site);
        if (state_is_running(tally->state) && site.is_own && !site.callee)
            line_sums_add(&leaves, (struct line_part){tally->site, .amount = tally->seconds});
    }
    for (size_t i = line_sums_rank(&leaves, analysis->sites, LINES_READ, lines); i-- > 0;)
        if (calls_pickle(analysis, lines[i].site))
            map_put(frames, lines[i].site.frame, true);
    line_sums_fini(&leaves);
}

static void report(struct analysis *analysis, const struct line_sums *all,
                   const struct line_sums *own, double share)
{
    // The job's own line says more than a framework's, unless it is only a small part.
    const struct line_sums *sums = own->sum > all->sum / 5 ? own : all;
    struct top_line top = line_sums_top(sums, analysis->sites);
    struct finding *finding =
        finding_add_problem(analysis, "serialization", share * analysis->job_seconds);
    finding_advise(analysis, finding,
                   "send large data once and by reference, as arrays and not as many small "
                   "objects, or load it inside the task");
    finding_set_line(analysis, finding, top);
    finding->message = say(
        analysis, "pickling and moving data take %.0f%% of the job's time (%s), %s of it in %s%s",
        100 * share, say_seconds(analysis, all->sum), say_seconds(analysis, top.amount),
        say_line_and_task(analysis, top), top.site.is_own ? "" : say_submitter(analysis, finding));
    finding_add_figure(finding, "seconds", all->sum);
    finding_add_figure(finding, "share", share);
    finding_add_lines(analysis, finding, all, "seconds");
}

void find_serialization(struct analysis *analysis)
{
    struct map pickling = {0};
    struct line_sums all = {0}, own = {0};
    double whole_seconds = analysis->work_seconds;
    find_pickling_lines(analysis, &pickling);
    array_each(tally, &analysis->stats->tallies) {
        struct code_site site = code_sites_get(analysis->sites, tally->site);
        whole_seconds +=
            state_is_running(tally->state) && !is_work(analysis, tally) ? tally->seconds : 0;
        if (!state_is_running(tally->state) ||
            (site.activity != ACTIVITY_SERIALIZING && !map_get(&pickling, site.frame)))
            continue;
        struct line_part part = {tally->site, tally->group, tally->seconds};
        line_sums_add(&all, part);
        if (site.is_own)
            line_sums_add(&own, part);
    }
    // An idle cluster does nothing but send heartbeats.
    if (is_enough(analysis, all.sum) && all.sum >= MIN_SHARE * whole_seconds &&
        all.sum >= MIN_SHARE * time_range_seconds(analysis->coverage->whole))
        report(analysis, &all, &own, all.sum / whole_seconds);
    line_sums_fini(&all);
    line_sums_fini(&own);
    map_fini(&pickling);
}
