// Imports, and the start of a cluster. Once is the price of running at all; again and again is a
// fault.
#include "findings/place.h"

#define MIN_SHARE 0.35
#define MIN_PROCESSES 6
#define MIN_ROUNDS 3 // of processes, one after another

static bool is_start_up(const struct analysis *analysis, const struct tally *tally)
{
    return code_site_is_start_up(site_of(analysis, tally));
}

// Those that lived for only a short part of the run, and were sampled for a good part of it
// together.
static size_t count_brief_processes(const struct analysis *analysis)
{
    double whole_seconds = time_range_seconds(analysis->stats->whole), seconds = 0;
    size_t count = 0;
    array_each(process, &analysis->profile->processes) {
        bool is_brief =
            process->seen.end_ns && time_range_seconds(process->seen) < whole_seconds / MIN_ROUNDS;
        count += is_brief;
        seconds += is_brief ? time_range_seconds(process->seen) : 0;
    }
    return seconds >= whole_seconds / 2 ? count : 0;
}

// The line that waits longest for other processes, and so probably starts them.
static bool is_main_wait(const struct analysis *analysis, const struct tally *tally)
{
    (void)analysis;
    return tally->role == THREAD_ROLE_MAIN && tally->state >= STATE_BLOCKED;
}

static const char *say_starter(struct analysis *analysis)
{
    struct top_line top = place_busiest_line(analysis, is_main_wait);
    return top.amount > 0 ? say(analysis, ", while %s waits", say_line(analysis, top.site)) : "";
}

void find_start_up(struct analysis *analysis)
{
    double whole_seconds = time_range_seconds(analysis->stats->whole),
           elapsed = elapsed_where(analysis, is_start_up), importing = 0;
    if (elapsed < MIN_SHARE * whole_seconds || !is_enough(analysis, elapsed))
        return;
    struct line_sums lines = {0};
    array_each(tally, &analysis->stats->tallies) {
        struct code_site site = site_of(analysis, tally);
        importing += site.activity == ACTIVITY_IMPORTING ? tally->elapsed : 0;
        if (code_site_is_start_up(site) && site.is_own)
            line_sums_add(&lines, (struct line_part){tally->site, tally->group, tally->elapsed});
    }
    struct top_line top = line_sums_top(&lines, analysis->sites);
    size_t processes = count_brief_processes(analysis);
    bool is_repeated = processes >= MIN_PROCESSES && importing >= whole_seconds / 2 &&
                       !finding_of_kind(analysis, "straggler");
    struct finding *finding =
        is_repeated
            ? finding_add_problem(analysis, "start-up", importing * (1 - 1 / (double)processes))
            : finding_add(analysis, "start-up", GRAVITY_NOTE);
    finding->rank_seconds = is_repeated ? 0 : elapsed / 3; // the work itself says more
    finding_set_line(analysis, finding, top);
    finding->message = say(analysis, "%s %.0f%% of the run (%s)%s%s",
                           importing > elapsed / 2 ? "start-up and imports take"
                                                   : "starting and stopping the cluster take",
                           100 * elapsed / whole_seconds, say_seconds(analysis, elapsed),
                           top.amount > elapsed / 4 ? say(analysis, ", most of all in %s",
                                                          say_line_and_task(analysis, top))
                                                    : "",
                           is_repeated ? say(analysis, ", repeated in %zu short-lived processes%s",
                                             processes, say_starter(analysis))
                                       : "");
    finding_advise(analysis, finding,
                   is_repeated ? "keep the processes for more work, or do that work in one"
                               : "expect that to matter less in a longer run");
    finding_add_figure(finding, "seconds", elapsed);
    finding_add_figure(finding, "share", elapsed / whole_seconds);
    finding_add_lines(analysis, finding, &lines, "seconds");
    line_sums_fini(&lines);
}
