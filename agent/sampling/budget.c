#include "sampling/budget.h"

#include "common/base.h"
#include "common/clock.h"

#include <math.h>

#define WINDOW_NS SECOND
#define MARGIN 0.8
#define CREDIT_NS (20 * SECOND) // of its share: meeting a job's code costs much, once

bool budget_is_due(const struct budget *budget, int64_t now_ns)
{
    return now_ns - budget->since_ns >= WINDOW_NS;
}

// It takes two windows in a row to change the rate, either way.
int64_t budget_review(struct budget *budget, double share, int64_t slowdown, int64_t now_ns,
                      int64_t cpu_ns)
{
    struct budget last = *budget;
    *budget = (struct budget){now_ns, cpu_ns, .wanted_slowdown = slowdown};
    if (!last.since_ns)
        return slowdown;

    int64_t used_ns = cpu_ns - last.cpu_ns, credit_ns = (int64_t)(share * CREDIT_NS);
    int64_t allowed_ns = (int64_t)(share * (double)(now_ns - last.since_ns));
    budget->overdraft_ns = CLAMP(last.overdraft_ns + used_ns - allowed_ns, 0, credit_ns);
    double load = (double)used_ns / (MARGIN * (double)MAX(allowed_ns, 1));
    budget->wanted_slowdown = MAX((int64_t)ceil((double)slowdown * load), 1);
    if (used_ns <= allowed_ns)
        return MIN(slowdown, MAX(budget->wanted_slowdown, last.wanted_slowdown));
    if (budget->overdraft_ns < credit_ns)
        return slowdown;
    return MAX(slowdown, MIN(budget->wanted_slowdown, last.wanted_slowdown));
}
