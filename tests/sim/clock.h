// A clock that moves only when the test moves it.
#pragma once

#include "common/clock.h"

struct simulated_clock {
    struct clock clock;
    int64_t now_ns, real_offset_ns, cpu_ns;
};

struct simulated_clock simulated_clock_start(void);
