#include "analysis/alignment.h"

#define ROUND_TRIP_SLACK_NS (100 * MICROSECOND)

void alignment_prune(struct alignment *alignment)
{
    int64_t shortest_ns = MAX_TIME_NS;
    array_each(probe, &alignment->probes)
        shortest_ns = MIN(shortest_ns, probe->round_trip_ns);
    size_t kept = 0;
    array_each(probe, &alignment->probes)
        if (probe->round_trip_ns <= shortest_ns + shortest_ns / 2 + ROUND_TRIP_SLACK_NS)
            alignment->probes.items[kept++] = *probe;
    alignment->probes.count = kept;
}

static int64_t offset_at(const struct alignment *alignment, int64_t monotonic_ns)
{
    if (!alignment->probes.count)
        return alignment->fallback_offset_ns;
    const struct clock_probe *first = alignment->probes.items, *after = first;
    while (after < array_last(&alignment->probes) && after->monotonic_ns < monotonic_ns)
        after++;
    if (after == first || after->monotonic_ns <= monotonic_ns)
        return after->offset_ns;
    const struct clock_probe *before = after - 1;
    double along = (double)(monotonic_ns - before->monotonic_ns) /
                   (double)(after->monotonic_ns - before->monotonic_ns);
    return before->offset_ns + (int64_t)(along * (double)(after->offset_ns - before->offset_ns));
}

int64_t alignment_apply(const struct alignment *alignment, int64_t monotonic_ns)
{
    int64_t offset_ns = offset_at(alignment, monotonic_ns);
    int64_t run_ns = monotonic_ns + CLAMP(offset_ns, -MAX_TIME_NS, MAX_TIME_NS);
    return CLAMP(run_ns, 0, MAX_TIME_NS);
}
