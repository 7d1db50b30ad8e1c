// Preloaded into an agent: its monotonic clock is an hour ahead and gains DRIFT_PPM, and its real
// clock jumps back an hour once the file STEP_FILE exists. The machine's own clocks are untouched.
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define HOUR (3600 * SECOND)

static double pace(void)
{
    const char *ppm = getenv("DRIFT_PPM");
    return 1 + (ppm ? strtod(ppm, NULL) : 0) / 1e6;
}

static int64_t to_ns(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec from_ns(int64_t ns)
{
    return (struct timespec){ns / SECOND, ns % SECOND};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    const char *step_file = getenv("STEP_FILE");
    if (clock == CLOCK_MONOTONIC)
        *time = from_ns(HOUR + (int64_t)((double)to_ns(*time) * pace()));
    else if (clock == CLOCK_REALTIME && step_file && access(step_file, F_OK) == 0)
        *time = from_ns(to_ns(*time) - HOUR);
    return status;
}

// The agent's one timer is absolute.
int timerfd_settime(int fd, int flags, const struct itimerspec *wanted, struct itimerspec *old)
{
    int64_t true_ns = (int64_t)((double)(to_ns(wanted->it_value) - HOUR) / pace());
    struct itimerspec when = {.it_value = from_ns(true_ns > 0 ? true_ns + 1 : 1)};
    return (int)syscall(SYS_timerfd_settime, fd, flags, &when, old);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
