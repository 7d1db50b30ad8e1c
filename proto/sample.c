#include "proto/sample.h"

const char *state_name(enum state state)
{
    static const char *const names[STATE_COUNT] = {
        [STATE_ABSENT] = "absent",     [STATE_PYTHON] = "python",   [STATE_NATIVE] = "native",
        [STATE_GIL_WAIT] = "gil-wait", [STATE_BLOCKED] = "blocked", [STATE_SLEEP] = "sleep",
        [STATE_LOCK] = "lock",         [STATE_IO] = "io",
    };
    return names[state];
}

bool state_is_running(enum state state)
{
    return state == STATE_PYTHON || state == STATE_NATIVE;
}

bool sample_equal(struct sample a, struct sample b)
{
    return a.stack == b.stack && a.state == b.state && sample_has_same_task(a, b);
}

bool sample_has_same_task(struct sample a, struct sample b)
{
    return a.task == b.task && a.bond == b.bond;
}

bool sample_has_own_task(struct sample sample)
{
    return sample.bond != BOND_ASYNCIO && !(sample.bond & BOND_HELPER);
}

int64_t residency_total_kib(struct residency residency)
{
    return residency.private_kib + residency.shared_kib;
}
