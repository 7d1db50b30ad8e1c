// The coordinator can fall behind in two places. Intake must recover within seconds, since an agent
// hangs up after 10 s without a receipt. Windows may wait, and their work comes in bursts, so they
// are judged over a round that is as long as a segment.
#include "cluster/overload.h"

#include "model/sample.h"

#define MAX_HALVINGS 4
#define MIN_LAGGING_NODES 32 // fewer are held up by their own links
#define MAX_LAGGING_CHECKS 4 // agents that catch up after an outage take less
#define CHECKS_IN_A_ROUND ((int)(MAX_SEGMENT_NS / SECOND))
#define CALM_BUSY_CHECKS (CHECKS_IN_A_ROUND * 2 / 5) // leaves room for twice the work
#define RELAPSE_NS (5 * MINUTE)
#define MAX_RELAPSES 5

static void halve(struct overload *overload, int64_t now_ns)
{
    if (overload->restored_ns)
        overload->relapses = now_ns - overload->restored_ns < RELAPSE_NS
                                 ? MIN(overload->relapses + 1, MAX_RELAPSES)
                                 : 0;
    overload->restored_ns = 0;
    overload->halvings = MIN(overload->halvings + 1, MAX_HALVINGS);
    overload->signs = (struct overload_signs){0};
}

// A backlog that shrinks needs only time.
static bool are_windows_behind(struct overload_signs *signs, int64_t lag_ns)
{
    if (!signs->busy_checks)
        signs->first_lag_ns = lag_ns;
    signs->busy_checks = lag_ns ? (signs->busy_checks + 1) % CHECKS_IN_A_ROUND : 0;
    return lag_ns > signs->first_lag_ns && !signs->busy_checks;
}

static int count_calm_rounds(struct overload_signs *signs, bool is_busy)
{
    signs->round_busy_checks += is_busy;
    if (++signs->round_checks == CHECKS_IN_A_ROUND) {
        signs->calm_rounds =
            signs->round_busy_checks <= CALM_BUSY_CHECKS ? signs->calm_rounds + 1 : 0;
        signs->round_checks = signs->round_busy_checks = 0;
    }
    return signs->calm_rounds;
}

void overload_check(struct overload *overload, struct load load, int64_t now_ns)
{
    struct overload_signs *signs = &overload->signs;
    overload->is_intake_behind =
        load.lagging_nodes >= MIN_LAGGING_NODES && 2 * load.lagging_nodes > load.sampling_nodes;
    signs->lagging_checks = overload->is_intake_behind ? signs->lagging_checks + 1 : 0;
    bool is_busy = load.window_lag_ns || overload->is_intake_behind;
    if (signs->lagging_checks > MAX_LAGGING_CHECKS ||
        are_windows_behind(signs, load.window_lag_ns)) {
        halve(overload, now_ns);
    } else if (overload->halvings && count_calm_rounds(signs, is_busy) == 1 << overload->relapses) {
        overload->halvings--;
        overload->restored_ns = now_ns;
        *signs = (struct overload_signs){0};
    }
}

int64_t overload_period_ns(const struct overload *overload, int64_t wanted_ns)
{
    return MIN(wanted_ns << overload->halvings, MAX_PERIOD_NS);
}
