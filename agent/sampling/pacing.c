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

void pacing_begin_read(struct pacing *pacing, const struct clock *clock, int64_t now_ns)
{
    pacing->start_ns = now_ns;
    pacing->start_cpu_ns = pacing->last_read_ns >= SLOW_READ_NS ? clock_cpu_ns(clock) : NOT_READ;
}

// On a busy node, a read is slow because the agent waits for a CPU. So the target pays in full only
// for CPU time, and only for the second of two slow reads.
void pacing_end_read(struct pacing *pacing, const struct clock *clock, struct allowance allowance)
{
    int64_t read_ns = clock_now_ns(clock) - pacing->start_ns;
    int64_t wall_ns = MIN(read_ns, pacing->last_read_ns), cpu_ns = wall_ns;
    if (pacing->start_cpu_ns != NOT_READ)
        cpu_ns = MIN(cpu_ns, clock_cpu_ns(clock) - pacing->start_cpu_ns);
    int64_t overrun_ns = allowance.has_neighbours ? cpu_ns - allowance.period_ns : 0;
    double rest_ns = fmax(fmax((double)cpu_ns / allowance.cpu_share, (double)wall_ns / WALL_SHARE),
                          (double)overrun_ns / OVERRUN_SHARE);
    pacing->due_ns = MAX(pacing->due_ns, pacing->start_ns - SAVINGS_NS) + (int64_t)rest_ns;
    pacing->last_read_ns = read_ns;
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
