// How far the agent must lower its rate to stay within its share of a core.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Zeroed is one of which nothing has been spent.
struct budget {
    int64_t since_ns, cpu_ns; // the start of the window being measured
    int64_t overdraft_ns;     // CPU past the share, that later windows have not made up for
    int64_t wanted_slowdown;  // by the last window
};

bool budget_is_due(const struct budget *budget, int64_t now_ns);

// Ends a window in which the period was `slowdown` times the one asked for, and returns that factor
// for the next. `cpu_ns` is the agent's CPU clock.
int64_t budget_review(struct budget *budget, double share, int64_t slowdown, int64_t now_ns,
                      int64_t cpu_ns);
