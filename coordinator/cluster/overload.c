// The coordinator can fall behind in two places. Intake must recover within seconds, since an agent
// hangs up after 10 s without a receipt. Windows may wait, and their work comes in bursts, so they
// are judged over a round that is as long as a segment.
#include "cluster/overload.h"

#include "model/sample.h"

#define MAX_HALVINGS 4
#define MIN_LAGGING_NODES 32 // fewer are held up by their own links
#define MAX_LAGGING_CHECKS 4 // agents that catch up after an outage take less
#define CHECKS_IN_A_ROUND (MAX_SEGMENT_NS / SECOND)
#define CALM_BUSY_CHECKS (CHECKS_IN_A_ROUND * 2 / 5) // leaves room for twice the work
#define RELAPSE_NS (5 * MINUTE)
#define MAX_RELAPSES 5

static void lower(struct overload *overload, int64_t now_ns)
{
    overload->lagging_checks = overload->calm_rounds = 0;
    overload->round = (struct overload_round){0};
    if (overload->halvings == MAX_HALVINGS)
        return;
    if (overload->restored_ns)
        overload->relapses = now_ns - overload->restored_ns < RELAPSE_NS
                                 ? MIN(overload->relapses + 1, MAX_RELAPSES)
                                 : 0;
    overload->restored_ns = 0;
    overload->halvings++;
}

static void end_round(struct overload *overload, struct load load, int64_t now_ns)
{
    struct overload_round round = overload->round;
    overload->round = (struct overload_round){0};
    // A backlog that shrinks needs only time.
    if (round.busy_checks == round.checks && load.window_lag_ns > round.first_lag_ns) {
        lower(overload, now_ns);
        return;
    }
    bool is_calm = !round.has_lagged && round.busy_checks <= CALM_BUSY_CHECKS;
    overload->calm_rounds = is_calm && overload->halvings ? overload->calm_rounds + 1 : 0;
    if (overload->calm_rounds < 1 << overload->relapses)
        return;
    overload->calm_rounds = 0;
    overload->restored_ns = now_ns;
    overload->halvings--;
}

void overload_check(struct overload *overload, struct load load, int64_t now_ns)
{
    overload->is_intake_behind =
        load.lagging_nodes >= MIN_LAGGING_NODES && 2 * load.lagging_nodes > load.sampling_nodes;
    overload->lagging_checks = overload->is_intake_behind ? overload->lagging_checks + 1 : 0;

    struct overload_round *round = &overload->round;
    if (!round->checks++)
        round->first_lag_ns = load.window_lag_ns;
    round->busy_checks += load.window_lag_ns > 0;
    round->has_lagged |= overload->is_intake_behind;
    if (overload->lagging_checks > MAX_LAGGING_CHECKS)
        lower(overload, now_ns);
    else if (round->checks == CHECKS_IN_A_ROUND)
        end_round(overload, load, now_ns);
}

int64_t overload_period_ns(const struct overload *overload, int64_t wanted_ns)
{
    return MIN(wanted_ns << overload->halvings, MAX_PERIOD_NS);
}
