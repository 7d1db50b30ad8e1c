#include "store/alignment.h"

#include <math.h>

#define LIKELY_DRIFT 100e-6
#define MAX_DRIFT 200e-6

void alignment_load(struct alignment *alignment, struct recording *recording, const struct run *run,
                    const struct segment_row *segment)
{
    recording_read_probes(recording, segment, &alignment->probes);
    alignment_prune(alignment);
    alignment->fallback_offset_ns = segment->real_offset_ns - run->started_real_ns;
}

void alignment_fini(struct alignment *alignment)
{
    array_fini(&alignment->probes);
}

// A probe is wrong by at most half its round trip, and grows more wrong as the clocks drift.
static double error_at(const struct clock_probe *probe, int64_t monotonic_ns, double drift)
{
    return (double)probe->round_trip_ns / 2 +
           drift * fabs((double)monotonic_ns - (double)probe->monotonic_ns);
}

static bool outweighs(const struct clock_probe *probe, const struct clock_probe *other)
{
    return error_at(probe, other->monotonic_ns, LIKELY_DRIFT) < (double)other->round_trip_ns / 2;
}

void alignment_prune(struct alignment *alignment)
{
    struct clock_probe *kept = alignment->probes.items;
    size_t count = 0;
    array_each(probe, &alignment->probes) {
        while (count && outweighs(probe, &kept[count - 1]))
            count--;
        if (!count || !outweighs(&kept[count - 1], probe))
            kept[count++] = *probe;
    }
    alignment->probes.count = count;
}

// The number of probes before that time.
static size_t count_before(const clock_probes *probes, int64_t monotonic_ns)
{
    size_t low = 0, high = probes->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (probes->items[middle].monotonic_ns < monotonic_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct time_range alignment_apply_range(const struct alignment *alignment, struct time_range range)
{
    int64_t start_ns = alignment_apply(alignment, range.start_ns),
            end_ns = alignment_apply(alignment, range.end_ns);
    return (struct time_range){start_ns, MAX(start_ns, end_ns)};
}

clock_probes alignment_probes_around(const struct alignment *alignment, struct time_range range)
{
    const clock_probes *probes = &alignment->probes;
    if (!probes->count)
        return *probes;
    size_t first = count_before(probes, range.start_ns),
           end = count_before(probes, range.end_ns) + 1;
    first -= first > 0;
    return (clock_probes){probes->items + first, .count = MIN(end, probes->count) - first};
}

// The line between two probes, kept while times stay on it.
struct line {
    int64_t after_ns, until_ns, offset_ns;
    double slope;
};

static struct line find_line(const struct alignment *alignment, int64_t monotonic_ns)
{
    const clock_probes *probes = &alignment->probes;
    size_t next = count_before(probes, monotonic_ns);
    if (!probes->count)
        return (struct line){-MAX_TIME_NS, INT64_MAX, .offset_ns = alignment->fallback_offset_ns};
    const struct clock_probe *after = &probes->items[MIN(next, probes->count - 1)],
                             *before = &probes->items[next - (next > 0)];
    if (before == after)
        return (struct line){next ? before->monotonic_ns : -MAX_TIME_NS,
                             next ? INT64_MAX : after->monotonic_ns,
                             .offset_ns = before->offset_ns};
    return (struct line){before->monotonic_ns, after->monotonic_ns, before->offset_ns,
                         (double)(after->offset_ns - before->offset_ns) /
                             (double)MAX(after->monotonic_ns - before->monotonic_ns, 1)};
}

static inline int64_t apply_line(const struct alignment *alignment, struct line *line,
                                 int64_t monotonic_ns)
{
    if (monotonic_ns <= line->after_ns || monotonic_ns > line->until_ns)
        *line = find_line(alignment, monotonic_ns);
    int64_t offset_ns =
        line->offset_ns + (int64_t)(line->slope * (double)(monotonic_ns - line->after_ns));
    int64_t run_ns = monotonic_ns + CLAMP(offset_ns, -MAX_TIME_NS, MAX_TIME_NS);
    return CLAMP(run_ns, 0, MAX_TIME_NS);
}

int64_t alignment_apply(const struct alignment *alignment, int64_t monotonic_ns)
{
    return apply_line(alignment, &(struct line){0}, monotonic_ns);
}

void alignment_finish_facts(const struct alignment *alignment, field_set wanted,
                            struct facts *facts)
{
    facts_compute(facts, wanted);
    int64_t *starts = facts->columns[FIELD_START], *ends = facts->columns[FIELD_END];
    struct line line = {0};
    for (size_t row = 0, count = facts->count; row < count; row++) {
        int64_t start_ns = apply_line(alignment, &line, starts[row]),
                end_ns = apply_line(alignment, &line, ends[row]);
        starts[row] = start_ns;
        ends[row] = MAX(start_ns, end_ns);
    }
}

// The drift that two probes prove; 0 or less if their errors could explain their difference.
static double proven_drift(const struct clock_probe *before, const struct clock_probe *after)
{
    return (fabs((double)after->offset_ns - (double)before->offset_ns) -
            (double)(before->round_trip_ns + after->round_trip_ns) / 2) /
           MAX((double)after->monotonic_ns - (double)before->monotonic_ns, 1);
}

int64_t alignment_bound_ns(const struct alignment *alignment, int64_t start_ns, int64_t end_ns)
{
    const clock_probes *probes = &alignment->probes;
    if (!probes->count)
        return NO_BOUND;
    const struct clock_probe *first = probes->items, *last = array_last(probes);
    double bound_ns = 0, end_drift = MAX(MAX_DRIFT, 2 * proven_drift(first, last));
    if (start_ns <= first->monotonic_ns)
        bound_ns = error_at(first, start_ns, end_drift);
    if (end_ns >= last->monotonic_ns)
        bound_ns = fmax(bound_ns, error_at(last, end_ns, end_drift));

    // Between two probes the truth can stray from their line most in the middle.
    for (const struct clock_probe *before = first; before < last; before++) {
        const struct clock_probe *after = before + 1;
        double drift = MAX(end_drift, 2 * proven_drift(before, after));
        int64_t middle_ns = (before->monotonic_ns + after->monotonic_ns) / 2;
        if (after->monotonic_ns > start_ns && before->monotonic_ns < end_ns)
            bound_ns = fmax(bound_ns, fmax(error_at(before, middle_ns, drift),
                                           error_at(after, middle_ns, drift)));
    }
    return (int64_t)ceil(fmin(bound_ns, (double)NO_BOUND / 2));
}
