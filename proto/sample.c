#include "proto/sample.h"

#include "proto/message.h"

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

Wire__Charge *charge_export(const struct charge *charge, int64_t origin_ns, struct arena *arena)
{
    Wire__Charge *message = message_create(&wire__charge__descriptor, arena);
    message->thread = charge->thread;
    message->stack = charge->sample.stack;
    message->state = charge->sample.state;
    message->task = charge->sample.task;
    message->bond = charge->sample.bond;
    message->at_ms = (int32_t)((charge->time_ns - origin_ns) / MILLISECOND);
    message->gpu_us = charge->gpu_ns / MICROSECOND;
    message->gpu_kib = charge->gpu_kib;
    return message;
}
