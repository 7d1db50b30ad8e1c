// Ranks step together, so the one with the most to do sets the pace, and the rest wait for it.
#include "findings/training.h"

#include "common/text.h"

#define MIN_SHARE 0.15
#define MIN_SHARE_IF_SPREAD 0.25

// In a second of its steps.
static double share_of(const struct rank_steps *rank, bool is_waiting)
{
    return step_parts_sum(&rank->parts, is_waiting) / MAX(rank->seconds, 1e-9);
}

struct member {
    const struct rank_steps *rank;
    double busy_share;
};

static int by_busyness(const void *a, const void *b)
{
    return COMPARE(((const struct member *)a)->busy_share, ((const struct member *)b)->busy_share);
}

static const char *say_where_it_waits(struct training *training, const struct rank_steps *rank)
{
    struct line_sums sums = {0};
    struct code_sites *sites = &training->analysis->profile->sites;
    array_each(part, &rank->parts)
        if (part->is_waiting)
            line_sums_add(&sums, (struct line_part){code_sites_find(sites, part->stack),
                                                    .amount = part->seconds});
    struct top_line top = line_sums_top(&sums, sites);
    line_sums_fini(&sums);
    return say(training->analysis, "%s%s", top.site.phase == PHASE_BACKWARD ? "backward in " : "",
               say_line(training->analysis, top.site));
}

static void report(struct training *training, const struct rank_steps *slow,
                   const struct rank_steps *usual, size_t peers)
{
    struct analysis *analysis = training->analysis;
    step_parts difference = {0};
    step_parts_add(&difference, &slow->parts, 1);
    step_parts_add(&difference, &usual->parts, -slow->seconds / usual->seconds);
    struct culprit culprit = culprit_find(analysis->profile, &difference);
    array_fini(&difference);
    bool is_spread = culprit.seconds <= 0;
    double seconds = MIN(culprit.total_seconds, share_of(usual, true) * slow->seconds);
    struct finding *finding =
        seconds >= (is_spread ? MIN_SHARE_IF_SPREAD : MIN_SHARE) * slow->seconds &&
                is_enough(analysis, seconds)
            ? training_add_finding(training, "straggler", slow, &culprit, seconds)
            : NULL;
    if (!finding)
        return;
    finding->when = slow->time;
    finding_add_figure(finding, "peers", (double)peers);
    finding->message = say(
        analysis,
        "%s holds up %zu other rank%s in %s: it spends %s more of each "
        "step %s; the other%s for it in %s",
        say_process(analysis, slow->process), peers, text_plural(peers),
        say_steps(training, slow, slow->time),
        say_seconds(analysis, (is_spread ? seconds : culprit.seconds) / (double)slow->count),
        is_spread ? "on the same work" : say_cause(training, finding, &culprit, slow, slow->time),
        peers == 1 ? " waits" : "s wait", say_where_it_waits(training, usual));
    finding_advise(analysis, finding,
                   is_spread || (culprit.phase >= PHASE_OPTIMIZER &&
                                 culprit.phase <= PHASE_BACKWARD && state_is_running(culprit.state))
                       ? "check its node, and the size of its batches"
                   : culprit.phase == PHASE_DATA ? advise_on(&culprit)
                                                 : "give it no more to do than the others");
}

void find_slow_rank(struct training *training)
{
    ARRAY(struct member) members = {0};
    array_each(rank, &training->steps.ranks)
        if (rank->rank && rank->seconds > training->seconds / 2)
            array_push(&members, (struct member){rank, share_of(rank, false)});
    array_sort(&members, by_busyness);
    if (members.count > 1)
        report(training, array_last(&members)->rank, members.items[(members.count - 2) / 2].rank,
               members.count - 1);
    array_fini(&members);
}
