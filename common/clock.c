#include "common/clock.h"

int64_t clock_read_ns(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * SECOND + time.tv_nsec : -1;
}

int64_t clock_monotonic_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

int64_t clock_real_ns(void)
{
    return clock_read_ns(CLOCK_REALTIME);
}

static int64_t read_system_clock(const struct clock *clock, clockid_t id)
{
    (void)clock;
    return clock_read_ns(id);
}

const struct clock system_clock = {read_system_clock};

int64_t clock_now_ns(const struct clock *clock)
{
    return clock->read_ns(clock, CLOCK_MONOTONIC);
}

int64_t clock_real_offset_ns(const struct clock *clock)
{
    return clock->read_ns(clock, CLOCK_REALTIME) - clock_now_ns(clock);
}

int64_t clock_cpu_ns(const struct clock *clock)
{
    return clock->read_ns(clock, CLOCK_PROCESS_CPUTIME_ID);
}

double seconds_from_ns(int64_t ns)
{
    return (double)ns / SECOND;
}
