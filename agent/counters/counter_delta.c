#include "counters/counter_delta.h"

#include "common/clock.h"

bool counter_delta_read(struct counter_delta *counter_delta, int64_t count, int64_t now_ns,
                        double divisor, struct reading *reading)
{
    struct counter_delta before = *counter_delta;
    *counter_delta = (struct counter_delta){count, count == UNCOUNTED ? 0 : now_ns};
    if (!before.read_ns || count < before.count || now_ns <= before.read_ns)
        return false;
    double rate =
        (double)(count - before.count) / seconds_from_ns(now_ns - before.read_ns) / divisor;
    reading->start_ns = before.read_ns;
    reading->end_ns = now_ns;
    reading->value = (int64_t)MIN(rate + 0.5, (double)MAX_READING);
    return true;
}
