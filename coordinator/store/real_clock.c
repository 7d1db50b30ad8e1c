#include "store/real_clock.h"

void real_clock_init(struct real_clock *clock, struct recording *recording, const struct run *run,
                     int64_t node)
{
    *clock = (struct real_clock){recording, .run = run};
    recording_read_segments(recording, node, &clock->segments);
}

void real_clock_fini(struct real_clock *clock)
{
    array_fini(&clock->segments);
}

static struct time_range real_time_of(const struct segment_row *segment)
{
    int64_t start_ns = CLAMP(segment->start_ns + segment->real_offset_ns, 0, MAX_TIME_NS);
    return (struct time_range){
        start_ns, CLAMP(segment->end_ns + segment->real_offset_ns, start_ns, MAX_TIME_NS)};
}

// Not above 0 if it is within the segment.
static int64_t distance_ns(const struct segment_row *segment, int64_t real_ns)
{
    struct time_range real = real_time_of(segment);
    return MAX(real.start_ns - real_ns, real_ns - real.end_ns);
}

// The real clock may have been set back, so the segments need not be in its order.
static void find_nearest(struct real_clock *clock, int64_t real_ns)
{
    const struct segment_row *nearest = clock->nearest;
    if (nearest && distance_ns(nearest, real_ns) <= 0)
        return;
    array_each(segment, &clock->segments)
        if (!nearest || distance_ns(segment, real_ns) < distance_ns(nearest, real_ns))
            nearest = segment;
    if (nearest == clock->nearest)
        return;
    struct alignment alignment = {0};
    alignment_load(&alignment, clock->recording, clock->run, clock->nearest = nearest);
    clock->aligned =
        alignment_apply_range(&alignment, (struct time_range){nearest->start_ns, nearest->end_ns});
    alignment_fini(&alignment);
}

int64_t real_clock_to_run(struct real_clock *clock, int64_t real_ns)
{
    find_nearest(clock, real_ns);
    int64_t started_ns = MAX(clock->run->started_real_ns, 0);
    struct time_range real =
        clock->nearest ? real_time_of(clock->nearest) : (struct time_range){started_ns, started_ns};
    // Within the segment, the two clocks' drift is shared out.
    int64_t within_ns = CLAMP(real_ns, real.start_ns, real.end_ns);
    double along =
        (double)(within_ns - real.start_ns) / (double)MAX(real.end_ns - real.start_ns, 1);
    int64_t run_ns = clock->aligned.start_ns +
                     (int64_t)(along * (double)(clock->aligned.end_ns - clock->aligned.start_ns)) +
                     CLAMP(real_ns - within_ns, -MAX_TIME_NS, MAX_TIME_NS);
    return CLAMP(run_ns, -MAX_TIME_NS, MAX_TIME_NS);
}
