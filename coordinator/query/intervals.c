#include "query/intervals.h"

#include "facts/event_kinds.h"
#include "facts/task_group.h"
#include "facts/task_sweep.h"
#include "query/scan.h"
#include "query/selector.h"

#define MAX_CONCURRENT 64 // calls of one method that are searched for a match

struct collector {
    struct selector selector;
    struct task_runs *runs;
    ARRAY(struct task_run) exact; // whose names are among those of `runs`
    bool has_framework;
    struct task_sweep sweep;
    struct buffer group;
};

const char *task_run_origin(const struct task_run *run)
{
    return run->is_exact ? "exact" : run->task_source & TASK_SOURCE_HELPER ? "child" : "sampled";
}

static void take_pieces(void *context, struct facts *facts, struct time_range range)
{
    struct collector *collector = context;
    selector_choose(&collector->selector, facts, range);
    array_each(row, &collector->selector.rows) {
        bool is_asyncio = FACT(facts, TASK_SOURCE, *row) == TASK_SOURCE_ASYNCIO;
        collector->has_framework |= !is_asyncio;
        if (!is_asyncio || !collector->has_framework)
            task_runs_add_piece(collector->runs, facts, *row, range);
    }
}

// An asyncio task's event is one more piece of it, with no time on a stack.
static void take_event(void *context, const struct event *event)
{
    struct collector *collector = context;
    struct profile *profile = collector->selector.profile;
    const struct event_kind *kind = event_kind(event->kind);
    collector->has_framework |= kind->is_timed_task;
    if (!kind->is_task || (collector->has_framework && !kind->is_timed_task))
        return;
    struct task_run run = {
        .process_row = profile->processes.items[event->process].row_id,
        .group = dictionary_add_string(
            &profile->dictionary, task_group(event->name, kind->task_source, &collector->group)),
        .task_source = kind->task_source,
        .is_exact = kind->is_timed_task,
        .time = {event->start_ns, event->end_ns},
    };
    run.cpu_ns = run.memory.added_kib = run.is_exact ? UNMEASURED : 0;
    task_runs_add(collector->runs, run, event->name);
    if (run.is_exact)
        array_push(&collector->exact, collector->runs->list.items[--collector->runs->list.count]);
}

static void join_pieces(struct collector *collector)
{
    struct task_runs *runs = collector->runs;
    size_t kept = 0;
    task_runs_join(runs);
    array_each(run, &runs->list) {
        bool is_asyncio = run->task_source == TASK_SOURCE_ASYNCIO;
        run->seen = run->time;
        run->cpu_ns = is_asyncio ? UNMEASURED : run->cpu_ns;
        if (!is_asyncio || (run->on_stack_ns && !collector->has_framework))
            runs->list.items[kept++] = *run;
    }
    runs->list.count = kept;
}

static int64_t distance(const struct task_run *a, const struct task_run *b)
{
    return llabs(a->time.start_ns - b->time.start_ns) + llabs(a->time.end_ns - b->time.end_ns);
}

static void adopt(struct task_run *exact, const struct task_run *sampled)
{
    time_range_include(&exact->seen, sampled->time);
    exact->memory.added_kib =
        MIN(MAX(exact->memory.added_kib, 0) + sampled->memory.added_kib, MAX_AMOUNT);
    exact->cpu_ns = MIN(MAX(exact->cpu_ns, 0) + sampled->cpu_ns, MAX_AMOUNT);
}

// A sample is taken anywhere in its slot. Dask times less than we see: not the pickling of an
// error.
static struct time_range widen(const struct task_run *sampled, int64_t period_ns)
{
    int64_t slack_ns = sampled->task_source == TASK_SOURCE_DASK ? SECOND : 0;
    return (struct time_range){sampled->time.start_ns - slack_ns,
                               sampled->time.end_ns + slack_ns + period_ns / 2};
}

// Gives the sampled run to the exact one that it fits best, of those before `end`. If several short
// ones share its ticks, nothing says whose it is. False if none is at its time.
static bool match(const struct task_run *sampled, struct task_run *first, struct task_run *end,
                  int64_t period_ns)
{
    struct task_run *best = NULL;
    size_t candidates = 0;
    for (struct task_run *exact = end; exact > first && end - exact < MAX_CONCURRENT;) {
        exact--;
        if (!task_run_is_same_task(exact, sampled) ||
            exact->time.end_ns < widen(sampled, period_ns).start_ns)
            continue;
        candidates++;
        if (!best || distance(exact, sampled) < distance(best, sampled))
            best = exact;
    }
    if (best && (candidates == 1 || best->time.end_ns - best->time.start_ns >= period_ns))
        adopt(best, sampled);
    return best;
}

// Leaves the exact runs, and the sampled ones that are none of them.
static void add_exact_runs(struct collector *collector)
{
    struct task_runs *runs = collector->runs;
    struct task_run *exact = collector->exact.items;
    size_t next = 0, kept = 0;
    if (!exact)
        return;
    array_sort(&collector->exact, task_run_by_task_and_time);
    array_each(sampled, &runs->list) {
        struct task_run limit = *sampled;
        limit.time.start_ns = widen(sampled, runs->period_ns).end_ns;
        while (next < collector->exact.count &&
               task_run_by_task_and_time(&exact[next], &limit) <= 0)
            next++;
        if (!match(sampled, exact, exact + next, runs->period_ns))
            runs->list.items[kept++] = *sampled;
    }
    runs->list.count = kept;
    array_each(run, &collector->exact)
        array_push(&runs->list, *run);
}

static void take_usage(void *context, struct facts *facts, struct time_range range)
{
    (void)range;
    struct collector *collector = context;
    (facts->kind == FACTS_MEMORY ? task_sweep_add_memory : task_sweep_add_gpu)(&collector->sweep,
                                                                               facts);
}

static bool has_used_a_gpu(struct profile *profile, struct filter filter)
{
    struct aggregate sums;
    query_run(profile,
              &(struct query){FACTS_SAMPLES, filter, .metrics = FIELD(GPU_NS) | FIELD(GPU_KIB)},
              &sums);
    bool has = sums.count;
    aggregate_fini(&sums);
    return has;
}

// A process's memory is taken at the ticks that saw the run, unless it spent longer off the stack.
static void measure(struct collector *collector)
{
    struct task_runs *runs = collector->runs;
    array_each(run, &runs->list)
        if (run->time.end_ns - run->time.start_ns >
            run->seen.end_ns - run->seen.start_ns + 2 * runs->period_ns)
            run->seen = run->time;
    bool has_gpu = has_used_a_gpu(collector->selector.profile, collector->selector.filter);
    task_sweep_init(&collector->sweep, runs);
    selector_read(
        &collector->selector,
        (struct fact_request){KIND_BIT(FACTS_MEMORY) | (has_gpu ? KIND_BIT(FACTS_SAMPLES) : 0),
                              FIELD(PROCESS_ROW) | FIELD(RESIDENT_KIB) | FIELD(NAME) |
                                  FIELD(GPU_NS) | FIELD(GPU_KIB),
                              .wants = WANTS_EACH_FACT, .context = collector, .take = take_usage});
    task_sweep_fini(&collector->sweep);
}

static int by_start(const void *a, const void *b)
{
    const struct task_run *first = a, *second = b;
    int order = COMPARE(first->time.start_ns, second->time.start_ns);
    order = order ? order : COMPARE(first->process_row, second->process_row);
    return order ? order : task_run_by_task_and_time(a, b);
}

static int by_process_and_start(const void *a, const void *b)
{
    int order =
        COMPARE(((const struct task_run *)a)->process, ((const struct task_run *)b)->process);
    return order ? order : by_start(a, b);
}

static void count_overlaps(struct task_runs *runs)
{
    array_sort(&runs->list, by_process_and_start);
    const struct task_run *last = array_last(&runs->list);
    array_each(earlier, &runs->list) {
        for (struct task_run *later = earlier + 1;
             later <= last && later->process == earlier->process &&
             later->time.start_ns < earlier->time.end_ns;
             later++) {
            int64_t doubt_ns = earlier->is_exact && later->is_exact   ? 0
                               : earlier->is_exact || later->is_exact ? runs->period_ns
                                                                      : runs->period_ns / 2;
            bool overlap = earlier->time.end_ns - later->time.start_ns > doubt_ns;
            earlier->overlaps += overlap;
            later->overlaps += overlap;
        }
    }
}

void query_intervals(struct profile *profile, struct filter filter, enum run_detail detail,
                     struct task_runs *runs)
{
    *runs = (struct task_runs){&profile->dictionary, .period_ns = profile->run.nominal_period_ns};
    struct collector collector = {.runs = runs};
    selector_init(&collector.selector, profile, filter);
    selector_read(&collector.selector,
                  (struct fact_request){KIND_BIT(FACTS_TASKS), .wants = WANTS_EACH_FACT,
                                        .context = &collector, .take = take_pieces});
    profile_scan(profile, &(struct scan){filter, .is_a_step = true, .context = &collector,
                                         .event = take_event});
    join_pieces(&collector);
    add_exact_runs(&collector);
    array_each(run, &runs->list) // One tick's CPU time may be that of many tasks.
        if (run->time.end_ns - run->time.start_ns < 2 * runs->period_ns)
            run->cpu_ns = UNMEASURED;
    if (detail == RUN_USAGE && runs->list.count) {
        measure(&collector);
        count_overlaps(runs);
    }
    array_sort(&runs->list, by_start);
    selector_fini(&collector.selector);
    array_fini(&collector.exact);
    buffer_fini(&collector.group);
}
