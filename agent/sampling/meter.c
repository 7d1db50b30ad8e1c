#include "sampling/meter.h"

#include "os/procfs.h"

#include <unistd.h>

#define STEP_KIB 64 // smaller changes wait until they add up
#define CGROUP_INTERVAL_NS (2 * SECOND)
#define MAX_THREADS_SEARCHED 128
#define NOTABLE_CPU_NS (150 * MICROSECOND)
#define UNEXPLAINED_BYTES ((int64_t)MIB)

void meter_init(struct meter *meter, pid_t pid, const struct meter *parents)
{
    *meter = (struct meter){.statm_fd = procfs_open(pid, "statm")};
    if (parents) {
        meter->cgroup = cgroup_copy(&parents->cgroup);
        meter->residency.limit_kib = parents->residency.limit_kib;
        meter->next_cgroup_ns = parents->next_cgroup_ns;
    } else {
        cgroup_init(&meter->cgroup, pid, "memory");
    }
    meter->oom_kills[0] = meter->oom_kills[1] = cgroup_oom_kills(&meter->cgroup);
}

void meter_fini(struct meter *meter)
{
    if (meter->statm_fd >= 0)
        close(meter->statm_fd);
    cgroup_fini(&meter->cgroup);
    array_fini(&meter->suspects);
}

static bool has_task(struct sample sample)
{
    return sample.bond != BOND_ASYNCIO;
}

// Asking costs as much as reading its stack. What a thread does in a moment counts the next time.
static bool may_have_faulted(const struct thread *thread)
{
    return state_is_running(thread->sample.state) ||
           thread->usage.cpu_ns - thread->faults_read_cpu_ns >= NOTABLE_CPU_NS;
}

// Returns the growth that they do not explain.
static int64_t question(struct meter *meter, const thread_list *threads, int64_t bytes,
                        bool asks_all)
{
    int64_t leftover_bytes = meter->leftover_bytes;
    meter->suspects.count = 0;
    array_each(each, threads) {
        struct thread *thread = *each;
        struct suspect suspect = {
            .has_run = thread->ran_ns > meter->polled_ns,
            .is_native =
                thread->sample.state == STATE_NATIVE || thread->earlier.state == STATE_NATIVE,
            .held_bytes = thread->held_bytes,
        };
        if (bytes > 0 && (asks_all || may_have_faulted(thread)) &&
            task_read_faults(&thread->task, &thread->faults)) {
            suspect.faults = thread->faults - thread->charged_faults;
            thread->faults_read_cpu_ns = thread->usage.cpu_ns;
        }
        // Results are freed by the framework, between tasks or on a thread of its own.
        if (suspect.has_run && !(has_task(thread->sample) && !thread->has_left_task)) {
            suspect.held_bytes += leftover_bytes;
            leftover_bytes = 0;
        }
        array_push(&meter->suspects, suspect);
    }
    return growth_share(bytes, meter->suspects.items, meter->suspects.count);
}

// Pools of native threads have no stack that we know. They work for whoever waits for them.
static void blame_the_caller(struct meter *meter, const thread_list *threads, int64_t bytes)
{
    struct suspect *caller = NULL;
    size_t tasks = 0, callers = 0;
    array_each(thread, threads)
        tasks += sample_has_own_task((*thread)->sample);
    for (size_t i = 0; i < threads->count; i++) {
        const struct thread *thread = threads->items[i];
        bool may_call = thread->sample.state == STATE_NATIVE || thread->sample.state == STATE_LOCK;
        if (may_call &&
            (tasks ? sample_has_own_task(thread->sample) : thread->task.tid == thread->task.pid)) {
            caller = &meter->suspects.items[i];
            callers++;
        }
    }
    if (callers == 1)
        caller->charge_bytes += bytes;
}

static void settle_left_task(struct meter *meter, struct thread *thread)
{
    if (thread->has_left_task) {
        meter->leftover_bytes += thread->held_bytes;
        thread->held_bytes = 0;
    }
    thread->has_left_task = false;
}

static void charge(struct meter *meter, struct thread_context *context, struct thread *thread,
                   int64_t bytes)
{
    thread->charged_faults = thread->faults;
    if (!bytes || thread->row == NO_ROW)
        return;
    // A thread that has stopped, or ended its task, did this where it was last seen at work.
    bool is_earlier =
        thread->looked_ns == context->now_ns && thread->earlier.state != STATE_ABSENT &&
        ((thread->has_left_task && (bytes < 0 || !has_task(thread->sample))) ||
         (!thread->has_left_task && sample_has_same_task(thread->earlier, thread->sample) &&
          state_is_running(thread->earlier.state) && !state_is_running(thread->sample.state)));
    encoder_add_growth(&context->recorder->encoder, thread->row, bytes, is_earlier);
    if (!is_earlier)
        settle_left_task(meter, thread);
    thread->held_bytes += bytes;
    meter->leftover_bytes = MAX(meter->leftover_bytes + MIN(thread->held_bytes, 0), 0);
    thread->held_bytes = MAX(thread->held_bytes, 0);
}

static void attribute(struct meter *meter, struct thread_context *context,
                      const thread_list *threads, const thread_list *all, int64_t bytes)
{
    int64_t unexplained = question(meter, threads, bytes, false);
    // A thread can wake and run native code unseen.
    if (unexplained >= UNEXPLAINED_BYTES) {
        threads = all->count <= MAX_THREADS_SEARCHED ? all : threads;
        unexplained = question(meter, threads, bytes, true);
    }
    if (unexplained >= UNEXPLAINED_BYTES)
        blame_the_caller(meter, threads, unexplained);
    for (size_t i = 0; i < threads->count; i++)
        charge(meter, context, threads->items[i], meter->suspects.items[i].charge_bytes);
}

static void look_at_cgroup(struct meter *meter, int64_t now_ns)
{
    meter->next_cgroup_ns = now_ns + CGROUP_INTERVAL_NS;
    meter->residency.limit_kib = cgroup_limit_bytes(&meter->cgroup) / (int64_t)KIB;
    meter->oom_kills[0] = meter->oom_kills[1];
    meter->oom_kills[1] = cgroup_oom_kills(&meter->cgroup);
}

void meter_poll(struct meter *meter, struct thread_context *context, const thread_list *watched,
                const thread_list *all)
{
    struct resident found;
    struct residency *known = &meter->residency;
    if (!resident_read(meter->statm_fd, &found))
        return;
    int64_t private_kib = found.private_bytes / (int64_t)KIB,
            shared_kib = found.shared_bytes / (int64_t)KIB;
    if (llabs(private_kib - known->private_kib) >= STEP_KIB) {
        if (meter->polled_ns)
            attribute(meter, context, watched, all,
                      (private_kib - known->private_kib) * (int64_t)KIB);
        known->private_kib = private_kib;
    }
    if (llabs(shared_kib - known->shared_kib) >= STEP_KIB)
        known->shared_kib = shared_kib;
    bool is_idle = meter->polled_ns && context->now_ns - meter->polled_ns >= SECOND;
    if (context->now_ns >= meter->next_cgroup_ns && !is_idle)
        look_at_cgroup(meter, context->now_ns);
    encoder_set_residency(&context->recorder->encoder, context->process_row, *known);

    array_each(thread, watched)
        settle_left_task(meter, *thread);
    meter->leftover_bytes = MIN(meter->leftover_bytes, found.private_bytes);
    meter->mapped_bytes = found.mapped_bytes;
    meter->polled_ns = context->now_ns;
}
