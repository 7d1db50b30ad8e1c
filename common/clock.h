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

double seconds_from_ns(int64_t ns);
