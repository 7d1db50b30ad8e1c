#include "sampling/pacing.h"

#include "common/base.h"

#include <math.h>

#define SAVINGS_NS (2 * SECOND) // of its share, for costly moments such as imports
#define OVERRUN_SHARE 0.01      // for a read's time past a period, in which the others miss ticks
#define WALL_SHARE 0.5          // a read can also wait for a lock of the target's
#define SLOW_READ_NS (300 * MICROSECOND) // beside which it costs little to read the CPU clock
#define NOT_READ (-1)
#define WINDOW_NS (2 * SECOND)
#define READS_PER_REST 4

bool pacing_must_rest(struct pacing *pacing, int64_t now_ns)
{
    bool must_rest = now_ns < pacing->due_ns;
    pacing->rests += must_rest;
    pacing->reads += !must_rest;
    return must_rest;
}

// Slow reads can have quick ones between them, as when a process's threads are listed anew.
static int64_t earlier_read_ns(const struct pacing *pacing)
{
    bool is_recent = pacing->start_ns < pacing->overlong_until_ns;
    return MAX(pacing->last_read_ns, is_recent ? pacing->overlong_read_ns : 0);
}

void pacing_begin_read(struct pacing *pacing, const struct clock *clock, int64_t now_ns)
{
    pacing->start_ns = now_ns;
    pacing->start_cpu_ns = earlier_read_ns(pacing) >= SLOW_READ_NS ? clock_cpu_ns(clock) : NOT_READ;
}

static int64_t price_of_overrun_ns(int64_t read_ns, struct allowance allowance)
{
    int64_t overrun_ns = allowance.has_neighbours ? MAX(read_ns - allowance.period_ns, 0) : 0;
    return (int64_t)((double)overrun_ns / OVERRUN_SHARE);
}

// On a busy node, a read is slow because the agent waits for a CPU. So the target pays in full only
// for CPU time, and only for the second of two slow reads.
void pacing_end_read(struct pacing *pacing, const struct clock *clock, struct allowance allowance)
{
    int64_t read_ns = clock_now_ns(clock) - pacing->start_ns;
    int64_t wall_ns = MIN(read_ns, pacing->last_read_ns);
    int64_t cpu_ns = MIN(read_ns, earlier_read_ns(pacing));
    if (pacing->start_cpu_ns != NOT_READ)
        cpu_ns = MIN(cpu_ns, clock_cpu_ns(clock) - pacing->start_cpu_ns);
    int64_t rest_ns =
        (int64_t)fmax((double)cpu_ns / allowance.cpu_share, (double)wall_ns / WALL_SHARE);
    pacing->due_ns = MAX(pacing->due_ns, pacing->start_ns - SAVINGS_NS) +
                     MAX(rest_ns, price_of_overrun_ns(cpu_ns, allowance));
    pacing->last_read_ns = read_ns;

    int64_t price_ns = price_of_overrun_ns(read_ns, allowance);
    if (price_ns) {
        pacing->overlong_read_ns = read_ns;
        pacing->overlong_until_ns = MAX(pacing->start_ns, pacing->due_ns) + price_ns;
    }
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
