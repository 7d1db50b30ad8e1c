#include "proto/sample.h"

#include "proto/message.h"

#define STATE_NAMES(X)                                                                             \
    {                                                                                              \
        X("absent"), X("python"), X("native"), X("gil-wait"), X("blocked"), X("sleep"), X("lock"), \
            X("io")                                                                                \
    }
#define BARE(name) name
#define IN_BRACKETS(name) ("[" name "]")

const char *state_name(enum state state)
{
    static const char *const names[STATE_COUNT] = STATE_NAMES(BARE);
    return names[state];
}

const char *state_marker(enum state state)
{
    static const char *const markers[STATE_COUNT] = STATE_NAMES(IN_BRACKETS);
    return markers[state];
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
