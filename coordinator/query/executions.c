#include "query/executions.h"

#include "query/stints.h"

#define MAX_CONCURRENT 64 // calls of one method that are searched for a match

struct collector {
    struct profile *profile;
    struct stints sampled;
    execution_list *all; // at first, those that the frameworks timed
};

const char *execution_source(const struct execution *execution)
{
    return execution->is_exact                           ? "exact"
           : execution->task_source & TASK_SOURCE_HELPER ? "child"
                                                         : "sampled";
}

int64_t execution_suspended_ns(const struct execution *execution)
{
    return execution->task_source == TASK_SOURCE_ASYNCIO
               ? MAX(execution->end_ns - execution->start_ns - execution->on_stack_ns, 0)
               : UNMEASURED;
}

static void add_observation(void *context, const struct observation *seen)
{
    stints_observe(&((struct collector *)context)->sampled, seen);
}

static void add_event(void *context, const struct event *event)
{
    struct collector *collector = context;
    if (event->kind == WIRE__EVENT_KIND__ASYNCIO_TASK)
        stints_extend(&collector->sampled, event);
    if (event->kind != WIRE__EVENT_KIND__DASK_TASK && event->kind != WIRE__EVENT_KIND__RAY_TASK)
        return;
    array_push(collector->all,
               (struct execution){
                   event->process,
                   dictionary_add_string(&collector->profile->dictionary, event->name),
                   event->kind == WIRE__EVENT_KIND__DASK_TASK ? TASK_SOURCE_DASK : TASK_SOURCE_RAY,
                   event->start_ns, event->end_ns, .is_exact = true, .added_kib = UNMEASURED,
                   .cpu_ns = UNMEASURED});
}

static int64_t distance(const struct execution *a, const struct execution *b)
{
    return llabs(a->start_ns - b->start_ns) + llabs(a->end_ns - b->end_ns);
}

static void adopt(struct execution *exact, const struct execution *stint)
{
    exact->seen_from_ns = exact->seen_to_ns ? exact->seen_from_ns : stint->start_ns;
    exact->seen_to_ns = MAX(exact->seen_to_ns, stint->end_ns);
    exact->added_kib = MAX(exact->added_kib, 0) + stint->added_kib;
    exact->cpu_ns = MAX(exact->cpu_ns, 0) + stint->cpu_ns;
}

// A sample is taken anywhere in its slot. Dask times less than we see: not the pickling of an
// error.
static struct execution widen(struct execution stint, int64_t period_ns)
{
    int64_t slack_ns = stint.task_source == TASK_SOURCE_DASK ? SECOND : 0;
    stint.start_ns -= slack_ns;
    stint.end_ns += slack_ns + period_ns / 2;
    return stint;
}

// Gives the stint to the exact execution that it fits best, of those before `end`. If several short
// ones share its ticks, nothing says whose it is. False if none is at its time.
static bool match(const struct execution *stint, struct execution *first, struct execution *end,
                  int64_t period_ns)
{
    struct execution *best = NULL, wide = widen(*stint, period_ns);
    size_t candidates = 0;
    for (struct execution *exact = end; exact > first && end - exact < MAX_CONCURRENT;) {
        exact--;
        if (!is_same_task(exact, stint) || exact->end_ns < wide.start_ns)
            continue;
        candidates++;
        if (!best || distance(exact, stint) < distance(best, stint))
            best = exact;
    }
    if (best && (candidates == 1 || best->end_ns - best->start_ns >= period_ns))
        adopt(best, stint);
    return best;
}

static void merge(execution_list *all, const execution_list *sampled, int64_t period_ns)
{
    size_t exact_count = all->count, next = 0;
    array_sort(all, by_task_and_time);
    array_reserve(all, exact_count + sampled->count + 1);
    array_each(stint, sampled) {
        struct execution limit = *stint;
        limit.start_ns = widen(*stint, period_ns).end_ns;
        while (next < exact_count && by_task_and_time(&all->items[next], &limit) <= 0)
            next++;
        if (!match(stint, all->items, all->items + next, period_ns))
            array_push(all, *stint);
    }
}

// When to take its process's memory: at the ticks that saw it, unless it spent longer off the
// stack.
static void choose_window(struct execution *execution, int64_t period_ns)
{
    int64_t length_ns = execution->end_ns - execution->start_ns;
    if (length_ns > execution->seen_to_ns - execution->seen_from_ns + 2 * period_ns) {
        execution->seen_from_ns = execution->start_ns;
        execution->seen_to_ns = execution->end_ns;
    }
    // One tick's CPU time may be that of many tasks.
    if (length_ns < 2 * period_ns)
        execution->cpu_ns = UNMEASURED;
    execution->min_kib = execution->max_kib = UNMEASURED;
    execution->gpu_ns = execution->gpu_kib = UNMEASURED;
}

// Walks along one process's executions, which are sorted by their windows.
struct sweep {
    struct execution *first, *next, *end;
    ARRAY(struct execution *) open;
};

struct sweeps {
    const struct profile *profile;
    ARRAY(struct sweep) by_process;
};

static void add_rss_interval(void *context, const struct rss_interval *level)
{
    const struct sweeps *all = context;
    if (level->process >= all->by_process.count)
        return;
    // Clock corrections make neighbours overlap by a sliver.
    struct sweep *sweep = &all->by_process.items[level->process];
    int64_t sliver_ns = MIN((level->end_ns - level->start_ns) / 4, MILLISECOND);
    for (; sweep->next != sweep->end && sweep->next->seen_from_ns < level->end_ns - sliver_ns;
         sweep->next++)
        array_push(&sweep->open, sweep->next);
    int64_t kib = rss_total_kib(level->rss);
    for (size_t i = sweep->open.count; i-- > 0;) {
        struct execution *execution = sweep->open.items[i];
        if (execution->seen_to_ns <= level->start_ns + sliver_ns) {
            array_remove(&sweep->open, i);
            continue;
        }
        execution->min_kib = execution->min_kib == UNMEASURED ? kib : MIN(execution->min_kib, kib);
        execution->max_kib = MAX(execution->max_kib, kib);
    }
}

// It goes to the last execution of its task that had begun by then.
static void add_gpu_sample(void *context, const struct observation *seen)
{
    const struct sweeps *all = context;
    uint32_t process = all->profile->threads.items[seen->thread].process;
    if (process >= all->by_process.count || !all->by_process.items[process].first)
        return;
    const struct sweep *sweep = &all->by_process.items[process];
    struct execution *low = sweep->first, *high = sweep->end;
    while (low < high) {
        struct execution *middle = low + (high - low) / 2;
        if (middle->seen_from_ns <= seen->start_ns + SEAM_NS)
            low = middle + 1;
        else
            high = middle;
    }
    for (struct execution *found = low; found > sweep->first && low - found < MAX_CONCURRENT;) {
        if ((--found)->name == seen->sample.task) {
            found->gpu_ns = MAX(found->gpu_ns, 0) + seen->gpu_ns;
            found->gpu_kib = seen->gpu_kib ? MAX(found->gpu_kib, seen->gpu_kib) : found->gpu_kib;
            return;
        }
    }
}

static int by_process_and_window(const void *a, const void *b)
{
    const struct execution *first = a, *second = b;
    int order = COMPARE(first->process, second->process);
    return order ? order : COMPARE(first->seen_from_ns, second->seen_from_ns);
}

static bool measure(struct profile *profile, execution_list *executions, struct error *error)
{
    struct sweeps all = {.profile = profile};
    array_sort(executions, by_process_and_window);
    array_each(execution, executions) {
        array_extend_to(&all.by_process, execution->process);
        struct sweep *sweep = &all.by_process.items[execution->process];
        sweep->first = sweep->next = sweep->next ? sweep->next : execution;
        sweep->end = execution + 1;
    }
    bool scanned = profile_scan(
        profile,
        &(struct observers){&all, true, .level = add_rss_interval, .gpu_sample = add_gpu_sample},
        error);
    array_each(sweep, &all.by_process)
        array_fini(&sweep->open);
    array_fini(&all.by_process);
    return scanned;
}

static int by_start(const void *a, const void *b)
{
    const struct execution *first = a, *second = b;
    int order = COMPARE(first->start_ns, second->start_ns);
    return order ? order : by_task_and_time(a, b);
}

static int by_process_and_start(const void *a, const void *b)
{
    int order =
        COMPARE(((const struct execution *)a)->process, ((const struct execution *)b)->process);
    return order ? order : by_start(a, b);
}

static void count_overlaps(execution_list *executions, int64_t period_ns)
{
    array_sort(executions, by_process_and_start);
    const struct execution *end = executions->items + executions->count;
    array_each(earlier, executions) {
        for (struct execution *later = earlier + 1;
             later < end && later->process == earlier->process && later->start_ns < earlier->end_ns;
             later++) {
            int64_t doubt_ns = earlier->is_exact && later->is_exact   ? 0
                               : earlier->is_exact || later->is_exact ? period_ns
                                                                      : period_ns / 2;
            bool overlap = earlier->end_ns - later->start_ns > doubt_ns;
            earlier->overlaps += overlap;
            later->overlaps += overlap;
        }
    }
}

bool executions_collect(struct profile *profile, execution_list *executions, struct error *error)
{
    int64_t period_ns = profile->run.nominal_period_ns;
    struct collector collector = {profile, {.profile = profile}, executions};
    bool scanned = profile_scan(
        profile, &(struct observers){&collector, true, add_observation, .event = add_event}, error);
    stints_conclude(&collector.sampled, executions->count);
    merge(executions, &collector.sampled.list, period_ns);
    array_fini(&collector.sampled.list);
    if (!scanned || !executions->count)
        return scanned;

    array_each(execution, executions)
        choose_window(execution, period_ns);
    scanned = measure(profile, executions, error);
    count_overlaps(executions, period_ns);
    array_sort(executions, by_start);
    return scanned;
}
