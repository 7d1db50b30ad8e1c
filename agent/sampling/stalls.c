#include "sampling/stalls.h"

#include "model/role.h"

#define LOOK_INTERVAL_NS SECOND
#define MIN_STALL_NS (15 * SECOND)
#define MIN_NOTICE_INTERVAL_NS (5 * SECOND)

// Since when it has made no step, or else stood where only others can release it. 0 if neither.
static int64_t stalled_since(const struct thread *thread, const struct thread_context *context)
{
    if (thread->trainer && thread->trainer->clock.changed_ns)
        return thread->trainer->clock.changed_ns;
    bool is_locked = thread->kernel.tid == thread->kernel.pid &&
                     role_is_plain(context->program->info.role) &&
                     (thread->sample.state == STATE_LOCK || thread->sample.state == STATE_BLOCKED);
    return is_locked || thread->phase != PHASE_OTHER ? thread->moved_ns : 0;
}

void stall_watch_look(struct stall_watch *watch, const thread_list *threads,
                      struct thread_context *context)
{
    int64_t now_ns = context->now_ns, since_ns = 0;
    if (now_ns < watch->next_look_ns)
        return;
    watch->next_look_ns = now_ns + LOOK_INTERVAL_NS;
    array_each(thread, threads) {
        int64_t start_ns = stalled_since(*thread, context);
        since_ns = now_ns - start_ns >= MIN_STALL_NS ? MAX(since_ns, start_ns) : since_ns;
        if ((*thread)->trainer)
            step_clock_advance(&(*thread)->trainer->clock, now_ns);
    }
    if (since_ns == watch->since_ns && (!since_ns || now_ns < watch->next_notice_ns))
        return;
    context->recorder->tally.stalls++;
    watch->since_ns = since_ns;
    watch->next_notice_ns = now_ns + MAX((now_ns - since_ns) / 4, MIN_NOTICE_INTERVAL_NS);
}
