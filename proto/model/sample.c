#include "model/sample.h"

#include "wire/message.h"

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
    return a.stack == b.stack && a.state == b.state && a.wait == b.wait && a.span == b.span &&
           sample_has_same_task(a, b);
}

bool sample_has_same_task(struct sample a, struct sample b)
{
    return a.task == b.task && a.task_source == b.task_source;
}

bool sample_has_own_task(struct sample sample)
{
    return sample.task_source != TASK_SOURCE_ASYNCIO && !(sample.task_source & TASK_SOURCE_HELPER);
}

int64_t rss_total_kib(struct rss rss)
{
    return rss.private_kib + rss.shared_kib;
}

Wire__GpuSample *gpu_sample_export(const struct gpu_sample *gpu_sample, int64_t origin_ns,
                                   struct arena *arena)
{
    Wire__GpuSample *message = message_create(&wire__gpu_sample__descriptor, arena);
    message->thread = gpu_sample->thread;
    message->stack = gpu_sample->sample.stack;
    message->state = gpu_sample->sample.state;
    message->task = gpu_sample->sample.task;
    message->task_source = gpu_sample->sample.task_source;
    message->at_ms = (int32_t)((gpu_sample->time_ns - origin_ns) / MILLISECOND);
    message->gpu_us = gpu_sample->gpu_ns / MICROSECOND;
    message->gpu_kib = gpu_sample->gpu_kib;
    return message;
}
