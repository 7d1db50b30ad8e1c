#include "sampling/pacing.h"

#include "common/base.h"
#include "common/clock.h"

#define SAVINGS_NS (2 * SECOND) // of its share, for costly moments such as imports
#define LONG_READ_SHARE 0.01    // since the others miss their ticks meanwhile
#define WINDOW_NS (2 * SECOND)
#define READS_PER_REST 4

bool pacing_must_rest(struct pacing *pacing, int64_t now_ns)
{
    bool must_rest = now_ns < pacing->due_ns;
    pacing->rests += must_rest;
    pacing->reads += !must_rest;
    return must_rest;
}

void pacing_pay(struct pacing *pacing, struct allowance allowance, int64_t start_ns, int64_t end_ns)
{
    // One slow read may be the agent's own wait for a CPU.
    int64_t cost_ns = MIN(end_ns - start_ns, pacing->last_cost_ns);
    pacing->last_cost_ns = end_ns - start_ns;
    bool is_long = allowance.has_neighbours && cost_ns > 2 * allowance.tick_ns;
    double share = is_long ? MIN(allowance.cpu_share, LONG_READ_SHARE) : allowance.cpu_share;
    pacing->due_ns =
        MAX(pacing->due_ns, start_ns - SAVINGS_NS) + (int64_t)((double)cost_ns / share);
}

double pacing_take_lowered_rate(struct pacing *pacing, int64_t now_ns)
{
    int64_t length_ns = now_ns - pacing->window_start_ns;
    if (length_ns < WINDOW_NS)
        return 0;
    double rate = pacing->window_start_ns && pacing->rests * READS_PER_REST > pacing->reads
                      ? (double)MAX(pacing->reads, 1) / seconds_from_ns(length_ns)
                      : 0;
    pacing->window_start_ns = now_ns;
    pacing->reads = pacing->rests = 0;
    return rate;
}
