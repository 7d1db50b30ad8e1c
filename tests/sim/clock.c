#include "clock.h"

static int64_t read_ns(const struct clock *clock, clockid_t id)
{
    const struct simulated_clock *simulated = (const struct simulated_clock *)clock;
    if (id == CLOCK_PROCESS_CPUTIME_ID)
        return simulated->cpu_ns;
    return simulated->now_ns + (id == CLOCK_REALTIME ? simulated->real_offset_ns : 0);
}

struct simulated_clock simulated_clock_start(void)
{
    return (struct simulated_clock){{read_ns}, .now_ns = HOUR, .real_offset_ns = 500000 * HOUR};
}
