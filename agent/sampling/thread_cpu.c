#include "sampling/thread_cpu.h"

#define STEADY_NS (40 * MILLISECOND)

// A holder that never leaves its CPU cannot be blocked, so the kernel is asked only now and then.
static bool is_steady(const struct thread *thread, const struct thread_context *context)
{
    return thread->sample.state == STATE_PYTHON && !context->unwinder &&
           thread->usage_read_ns - thread->turn_began_ns >= STEADY_NS &&
           context->now_ns - thread->usage_read_ns < STEADY_NS;
}

bool thread_cpu_read(struct thread *thread, struct thread_context *context,
                     struct thread_usage *growth)
{
    struct thread_usage before = thread->usage;
    if ((thread->is_gone = !kernel_thread_read_usage(&thread->kernel, &thread->usage)))
        return false;
    if (thread->usage_read_ns)
        *growth = (struct thread_usage){thread->usage.cpu_ns - before.cpu_ns,
                                        thread->usage.starved_ns - before.starved_ns,
                                        thread->usage.turns - before.turns};
    if (growth->turns || !growth->cpu_ns)
        thread->turn_began_ns = context->now_ns;
    thread->usage_read_ns = context->now_ns;
    return true;
}

bool thread_cpu_check(struct thread *thread, struct thread_context *context, bool holds_gil,
                      bool has_gil_switched, struct cpu_check *found)
{
    int64_t elapsed_ns = context->now_ns - thread->usage_read_ns;
    const struct thread_usage *growth = &found->growth;
    found->is_usage_put_off = holds_gil && !has_gil_switched && is_steady(thread, context);
    if (!found->is_usage_put_off && !thread_cpu_read(thread, context, &found->growth))
        return false;
    bool was_runnable_throughout =
        growth->cpu_ns &&
        (!growth->turns || (int64_t)(growth->cpu_ns + growth->starved_ns) >= elapsed_ns);
    found->is_still_running =
        found->is_usage_put_off ||
        (holds_gil && thread->sample.state == STATE_PYTHON && was_runnable_throughout);
    // The CPU clock lags, but the count of turns moves the moment a sleeper runs.
    found->has_run = growth->turns || growth->cpu_ns || thread->sample.state == STATE_ABSENT ||
                     state_is_running(thread->sample.state);
    if (found->has_run) {
        thread->ran_ns = context->now_ns;
        thread->may_have_moved = true;
    }
    return true;
}
