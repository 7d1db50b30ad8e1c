#include "sampling/memory_attribution.h"

#include "os/procfs.h"

#include <unistd.h>

#define STEP_KIB 64 // smaller changes wait until they add up
#define CGROUP_INTERVAL_NS (2 * SECOND)
#define MAX_THREADS_SEARCHED 128
#define NOTABLE_CPU_NS (150 * MICROSECOND)
#define UNEXPLAINED_BYTES ((int64_t)MIB)
#define MUCH_GROWTH_BYTES (8 * (int64_t)MIB)
#define READS_FOR_A_HUGE_PAGE 100

void memory_attribution_init(struct memory_attribution *rss, pid_t pid,
                             const struct memory_attribution *parents)
{
    *rss = (struct memory_attribution){.statm_fd = procfs_open(pid, "statm")};
    if (parents) {
        rss->cgroup = cgroup_copy(&parents->cgroup);
        rss->cgroup_limit_kib = parents->cgroup_limit_kib;
        rss->next_cgroup_ns = parents->next_cgroup_ns;
    } else {
        cgroup_init(&rss->cgroup, pid, "memory");
    }
    rss->oom_kills[0] = rss->oom_kills[1] = cgroup_oom_kills(&rss->cgroup);
}

void memory_attribution_fini(struct memory_attribution *rss)
{
    if (rss->statm_fd >= 0)
        close(rss->statm_fd);
    cgroup_fini(&rss->cgroup);
    array_fini(&rss->suspects);
}

static bool has_task(struct sample sample)
{
    return sample.task_source != TASK_SOURCE_ASYNCIO;
}

// Asking costs as much as reading its stack. What a thread does in a moment counts the next time.
static bool may_have_faulted(const struct thread *thread)
{
    return state_is_running(thread->sample.state) ||
           thread->usage.cpu_ns - thread->faults_read_cpu_ns >= NOTABLE_CPU_NS;
}

// A huge page takes as long as many reads, so after much growth we wait that long for the next.
static uint64_t count_faults_now(struct thread *thread, int64_t bytes)
{
    uint64_t later = thread->faults;
    int reads = !state_is_running(thread->sample.state) ? 0
                : bytes >= MUCH_GROWTH_BYTES            ? READS_FOR_A_HUGE_PAGE
                                                        : 1;
    while (reads-- && later == thread->faults)
        if (!kernel_thread_read_faults(&thread->kernel, &later))
            return 0;
    return later - thread->faults;
}

// Returns the growth that they do not explain.
static int64_t question(struct memory_attribution *rss, const thread_list *threads, int64_t bytes,
                        bool asks_all)
{
    int64_t leftover_bytes = rss->leftover_bytes;
    rss->suspects.count = 0;
    array_each(each, threads) {
        struct thread *thread = *each;
        struct suspect suspect = {
            .has_run = thread->ran_ns > rss->polled_ns,
            .is_native =
                thread->sample.state == STATE_NATIVE || thread->earlier.state == STATE_NATIVE,
            .held_bytes = thread->held_bytes,
        };
        if (bytes > 0 && (asks_all || may_have_faulted(thread)) &&
            kernel_thread_read_faults(&thread->kernel, &thread->faults)) {
            suspect.faults = thread->faults - thread->charged_faults;
            thread->faults_read_cpu_ns = thread->usage.cpu_ns;
        }
        if (!asks_all)
            thread->faults_now = suspect.faults ? count_faults_now(thread, bytes) : 0;
        // Results are freed by the framework, between tasks or on a thread of its own.
        if (suspect.has_run && !(has_task(thread->sample) && !thread->has_left_task)) {
            suspect.held_bytes += leftover_bytes;
            leftover_bytes = 0;
        }
        array_push(&rss->suspects, suspect);
    }
    return growth_share(bytes, rss->suspects.items, rss->suspects.count);
}

// Pools of native threads have no stack that we know. They work for whoever waits for them.
static void blame_the_caller(struct memory_attribution *rss, const thread_list *threads,
                             int64_t bytes)
{
    struct suspect *caller = NULL;
    size_t tasks = 0, callers = 0;
    array_each(thread, threads)
        tasks += sample_has_own_task((*thread)->sample);
    for (size_t i = 0; i < threads->count; i++) {
        const struct thread *thread = threads->items[i];
        bool may_call = thread->sample.state == STATE_NATIVE || thread->sample.state == STATE_LOCK;
        if (may_call && (tasks ? sample_has_own_task(thread->sample)
                               : thread->kernel.tid == thread->kernel.pid)) {
            caller = &rss->suspects.items[i];
            callers++;
        }
    }
    if (callers == 1)
        caller->attribute_bytes += bytes;
}

static void settle_left_task(struct memory_attribution *rss, struct thread *thread)
{
    if (thread->has_left_task) {
        rss->leftover_bytes += thread->held_bytes;
        thread->held_bytes = 0;
    }
    thread->has_left_task = false;
}

static void record_growth(struct thread_context *context, struct thread *thread,
                          const struct suspect *suspect, bool is_earlier)
{
    struct encoder *encoder = &context->recorder->encoder;
    int64_t bytes = suspect->attribute_bytes;
    // With no faults of its own, it has only called those who had them.
    bool is_its_own = bytes > 0 && suspect->faults && thread->allocations.ticks &&
                      bytes / growth_huge_page_bytes() <= (int64_t)suspect->faults;
    uint32_t stack = is_its_own
                         ? allocation_sites_blame(&thread->allocations, &encoder->dictionary, bytes,
                                                  thread->faults_now,
                                                  growth_is_of_huge_pages(bytes, suspect->faults))
                         : EMPTY_STACK;
    struct sample sample = is_earlier ? thread->earlier : thread->sample;
    if (!stack || stack == sample.stack || (!is_earlier && stack == thread->python_stack)) {
        encoder_add_growth(encoder, thread->row, bytes, is_earlier);
        return;
    }
    sample.stack = stack;
    sample.state = state_is_running(sample.state) ? sample.state : STATE_PYTHON;
    sample.wait = EMPTY_STRING;
    encoder_add_unseen_growth(encoder, thread->row, bytes, sample);
}

static void charge(struct memory_attribution *rss, struct thread_context *context,
                   struct thread *thread, const struct suspect *suspect)
{
    int64_t bytes = suspect->attribute_bytes;
    thread->charged_faults = thread->faults;
    if (!bytes || thread->row == NO_ROW)
        return;
    // A thread that has stopped, or ended its task, did this where it was last seen at work.
    bool is_earlier =
        thread->looked_ns == context->now_ns && thread->earlier.state != STATE_ABSENT &&
        ((thread->has_left_task && (bytes < 0 || !has_task(thread->sample))) ||
         (!thread->has_left_task && sample_has_same_task(thread->earlier, thread->sample) &&
          state_is_running(thread->earlier.state) && !state_is_running(thread->sample.state)));
    record_growth(context, thread, suspect, is_earlier);
    if (!is_earlier)
        settle_left_task(rss, thread);
    thread->held_bytes += bytes;
    rss->leftover_bytes = MAX(rss->leftover_bytes + MIN(thread->held_bytes, 0), 0);
    thread->held_bytes = MAX(thread->held_bytes, 0);
}

static void attribute(struct memory_attribution *rss, struct thread_context *context,
                      const thread_list *threads, const thread_list *all, int64_t bytes)
{
    int64_t unexplained = question(rss, threads, bytes, false);
    // A thread can wake and run native code unseen.
    if (unexplained >= UNEXPLAINED_BYTES) {
        threads = all->count <= MAX_THREADS_SEARCHED ? all : threads;
        unexplained = question(rss, threads, bytes, true);
    }
    if (unexplained >= UNEXPLAINED_BYTES)
        blame_the_caller(rss, threads, unexplained);
    for (size_t i = 0; i < threads->count; i++)
        charge(rss, context, threads->items[i], &rss->suspects.items[i]);
}

static void look_at_cgroup(struct memory_attribution *rss, int64_t now_ns)
{
    rss->next_cgroup_ns = now_ns + CGROUP_INTERVAL_NS;
    rss->cgroup_limit_kib = cgroup_limit_bytes(&rss->cgroup) / (int64_t)KIB;
    rss->oom_kills[0] = rss->oom_kills[1];
    rss->oom_kills[1] = cgroup_oom_kills(&rss->cgroup);
}

// True if one of them is importing a library.
static bool note_stacks(const struct memory_attribution *rss, const struct recorder *recorder,
                        const thread_list *threads)
{
    bool is_importing = false;
    array_each(each, threads) {
        struct thread *thread = *each;
        if (thread->allocations.generation != recorder->generation)
            thread->allocations = (struct allocation_sites){.generation = recorder->generation};
        if (thread->ran_ns > rss->polled_ns && thread->python_stack)
            allocation_sites_note(&thread->allocations, thread->python_stack);
        is_importing |= thread->is_importing;
    }
    return is_importing;
}

void memory_attribution_poll(struct memory_attribution *rss, struct thread_context *context,
                             const thread_list *watched, const thread_list *all)
{
    struct resident found;
    struct rss *known = &rss->rss;
    if (!resident_read(rss->statm_fd, &found))
        return;
    bool is_importing = note_stacks(rss, context->recorder, watched);
    int64_t private_kib = found.private_bytes / (int64_t)KIB,
            shared_kib = found.shared_bytes / (int64_t)KIB;
    if (llabs(private_kib - known->private_kib) >= STEP_KIB) {
        if (rss->polled_ns)
            attribute(rss, context, watched, all,
                      (private_kib - known->private_kib) * (int64_t)KIB);
        known->private_kib = private_kib;
    }
    if (llabs(shared_kib - known->shared_kib) >= STEP_KIB)
        known->shared_kib = shared_kib;
    bool is_idle = rss->polled_ns && context->now_ns - rss->polled_ns >= SECOND;
    if (context->now_ns >= rss->next_cgroup_ns && !is_idle)
        look_at_cgroup(rss, context->now_ns);
    known->limit_kib = rss->cgroup_limit_kib && rss->stated_limit_kib
                           ? MIN(rss->cgroup_limit_kib, rss->stated_limit_kib)
                           : rss->cgroup_limit_kib + rss->stated_limit_kib;
    growth_watch_note(&rss->watch, context->now_ns, *known, is_importing);
    encoder_set_rss(&context->recorder->encoder, context->process_row, *known);

    array_each(thread, watched)
        settle_left_task(rss, *thread);
    rss->leftover_bytes = MIN(rss->leftover_bytes, found.private_bytes);
    rss->mapped_bytes = found.mapped_bytes;
    rss->polled_ns = context->now_ns;
}
