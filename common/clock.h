// Times and durations are signed nanoseconds everywhere.
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

// -1 if there is no such clock, as for the CPU clock of a process that is gone.
int64_t clock_read_ns(clockid_t clock);
int64_t clock_monotonic_ns(void);
int64_t clock_real_ns(void);

// A module that is handed one takes its time from it, so that a test can simulate that.
struct clock {
    int64_t (*read_ns)(const struct clock *clock, clockid_t id);
};
extern const struct clock system_clock;

int64_t clock_now_ns(const struct clock *clock);         // monotonic
int64_t clock_real_offset_ns(const struct clock *clock); // add it for real time
int64_t clock_cpu_ns(const struct clock *clock);         // this process's

double seconds_from_ns(int64_t ns);
