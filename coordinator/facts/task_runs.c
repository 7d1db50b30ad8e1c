#include "facts/task_runs.h"

#define BIN_BITS 8                      // so durations in one bin differ by under 0.4%
#define MAX_SUSPENSION_NS (10 * SECOND) // of a request; a longer one parts it in two

void task_runs_fini(struct task_runs *runs)
{
    array_fini(&runs->list);
    intern_fini(&runs->names);
}

uint64_t process_identity(const struct dictionary *dictionary, uint32_t row)
{
    struct process_row process = dictionary_process(dictionary, row);
    uint64_t key[] = {process.node, process.pid, process.start_ticks, process.pid_namespace};
    return hash_bytes(0, key, sizeof key);
}

static bool can_be_suspended(const struct task_run *run)
{
    return run->task_source == TASK_SOURCE_ASYNCIO || run->task_source == TASK_SOURCE_COROUTINE;
}

void task_runs_add(struct task_runs *runs, struct task_run run, const char *name)
{
    run.name = intern_add_text(&runs->names, name);
    run.process = process_identity(runs->dictionary, run.process_row);
    // An asyncio task is one run, however often it is suspended.
    if (can_be_suspended(&run))
        run.owner = hash_mix(~run.process, run.name);
    else if (!run.is_exact)
        run.owner = hash_mix(run.process, dictionary_thread(runs->dictionary, run.thread_row).tid);
    array_push(&runs->list, run);
}

void task_runs_add_piece(struct task_runs *runs, const struct facts *pieces, size_t row,
                         struct time_range range)
{
    struct time_range time = facts_time(pieces, row);
    struct task_run run = {
        .process_row = FACT(pieces, PROCESS_ROW, row),
        .thread_row = FACT(pieces, THREAD_ROW, row),
        .group = FACT(pieces, TASK_GROUP, row),
        .task_source = FACT(pieces, TASK_SOURCE, row),
        .begins_task = FACT(pieces, BEGINS_TASK, row),
        .time = time_range_intersect(time, range),
        .on_stack_ns = fact_share(FACT(pieces, ON_STACK_NS, row), time, range),
        .memory = {FACT(pieces, ADDED_KIB, row), FACT(pieces, HELD_KIB, row),
                   FACT(pieces, NET_PEAK_KIB, row), FACT(pieces, CHANGE_KIB, row)},
        .cpu_ns = fact_share(FACT(pieces, CPU_NS, row), time, range),
        .max_kib = FACT(pieces, RESIDENT_KIB, row),
    };
    task_runs_add(runs, run, pieces->texts.items[FACT(pieces, NAME, row)]);
}

const char *task_run_name(const struct task_runs *runs, const struct task_run *run)
{
    return intern_key(&runs->names, run->name);
}

bool task_run_continues(const struct task_run *run, const struct task_run *next, int64_t period_ns)
{
    int64_t gap_ns = next->time.start_ns - run->time.end_ns;
    if (run->name != next->name || run->task_source != next->task_source)
        return false;
    // A Metaflow task is its whole process. A Dask key hardly runs twice in a row, and recordings
    // of format 1 can have false starts within one run of it.
    return run->task_source == TASK_SOURCE_PROCESS || run->task_source == TASK_SOURCE_ASYNCIO ||
           (run->task_source == TASK_SOURCE_COROUTINE && gap_ns < MAX_SUSPENSION_NS) ||
           (run->task_source == TASK_SOURCE_DASK && gap_ns < 3 * period_ns / 2) ||
           (!next->begins_task && gap_ns < period_ns / 2 + SEAM_NS);
}

static int64_t add(int64_t a, int64_t b)
{
    return CLAMP(a + b, -MAX_AMOUNT, MAX_AMOUNT);
}

void task_run_extend(struct task_run *run, const struct task_run *next)
{
    struct task_memory before = run->memory, after = next->memory;
    int64_t added_kib = MAX(add(before.held_kib, after.net_peak_kib), after.added_kib);
    run->memory = (struct task_memory){
        MAX(before.added_kib, added_kib),
        MAX(add(before.held_kib, after.net_kib), after.held_kib),
        MAX(before.net_peak_kib, add(before.net_kib, after.net_peak_kib)),
        add(before.net_kib, after.net_kib),
    };
    run->time.end_ns = MAX(run->time.end_ns, next->time.end_ns);
    run->cpu_ns = add(run->cpu_ns, next->cpu_ns);
    run->on_stack_ns = add(run->on_stack_ns, next->on_stack_ns);
    run->max_kib = MAX(run->max_kib, next->max_kib);
}

static int by_owner_and_time(const void *a, const void *b)
{
    const struct task_run *first = a, *second = b;
    int order = COMPARE(first->owner, second->owner);
    order = order ? order : COMPARE(first->time.start_ns, second->time.start_ns);
    return order ? order : COMPARE(first->time.end_ns, second->time.end_ns);
}

bool task_run_is_same_task(const struct task_run *a, const struct task_run *b)
{
    return a->process == b->process && a->name == b->name;
}

int task_run_by_task_and_time(const void *a, const void *b)
{
    const struct task_run *first = a, *second = b;
    int order = COMPARE(first->process, second->process);
    order = order ? order : COMPARE(first->name, second->name);
    order = order ? order : COMPARE(first->time.start_ns, second->time.start_ns);
    return order ? order : COMPARE(first->task_source, second->task_source); // helpers last
}

static void add_helper(struct task_run *run, const struct task_run *helper)
{
    run->cpu_ns = add(run->cpu_ns, helper->cpu_ns);
    run->memory.added_kib = add(run->memory.added_kib, helper->memory.added_kib);
    if (run->task_source & TASK_SOURCE_HELPER)
        run->time.end_ns = MAX(run->time.end_ns, helper->time.end_ns);
}

void task_runs_join(struct task_runs *runs)
{
    struct task_run *last = NULL;
    array_sort(&runs->list, by_owner_and_time);
    array_each(piece, &runs->list) {
        if (last && last->owner == piece->owner && task_run_continues(last, piece, runs->period_ns))
            task_run_extend(last, piece);
        else
            *(last = last ? last + 1 : piece) = *piece;
    }
    runs->list.count = last ? last + 1 - runs->list.items : 0;

    last = NULL;
    array_sort(&runs->list, task_run_by_task_and_time);
    array_each(run, &runs->list) {
        if (last && run->task_source & TASK_SOURCE_HELPER && task_run_is_same_task(last, run) &&
            run->time.start_ns < last->time.end_ns)
            add_helper(last, run);
        else
            *(last = last ? last + 1 : run) = *run;
    }
    runs->list.count = last ? last + 1 - runs->list.items : 0;
}

bool task_run_is_own(const struct task_run *run)
{
    return sample_has_own_task((struct sample){.task_source = run->task_source});
}

bool task_run_is_whole(const struct task_run *run, struct time_range covered, int64_t period_ns)
{
    int64_t margin_ns =
        SEAM_NS + (run->task_source == TASK_SOURCE_COROUTINE ? MAX_SUSPENSION_NS : 2 * period_ns);
    return run->task_source != TASK_SOURCE_PROCESS &&
           run->time.start_ns > covered.start_ns + margin_ns &&
           run->time.end_ns < covered.end_ns - margin_ns;
}

int64_t task_run_suspended_ns(const struct task_run *run)
{
    return can_be_suspended(run) ? MAX(run->time.end_ns - run->time.start_ns - run->on_stack_ns, 0)
                                 : UNMEASURED;
}

// Bins are in order of duration: a floating-point number of microseconds, with a short mantissa.
static int64_t duration_bin(int64_t duration_ns)
{
    int64_t microseconds = duration_ns / MICROSECOND;
    int exponent = MAX(63 - __builtin_clzll(microseconds | 1) - BIN_BITS, 0);
    return ((int64_t)exponent << BIN_BITS) + (microseconds >> exponent);
}

void task_runs_push_fact(const struct task_runs *runs, const struct task_run *run,
                         struct facts *facts)
{
    int64_t duration_ns = run->time.end_ns - run->time.start_ns;
    double units = (double)duration_ns / SQUARES_UNIT_NS;
    array_push(&facts->texts, task_run_name(runs, run));
    facts_push(facts, &(struct fact){{
                          [FIELD_START] = run->time.start_ns,
                          [FIELD_END] = run->time.end_ns,
                          [FIELD_PROCESS_ROW] = run->process_row,
                          [FIELD_THREAD_ROW] = run->thread_row,
                          [FIELD_NAME] = (int64_t)facts->texts.count - 1,
                          [FIELD_TASK_GROUP] = run->group,
                          [FIELD_TASK_SOURCE] = run->task_source,
                          [FIELD_BEGINS_TASK] = run->begins_task,
                          [FIELD_DURATION_BIN] = duration_bin(duration_ns),
                          [FIELD_FACTS] = 1,
                          [FIELD_WALL_NS] = duration_ns,
                          [FIELD_SQUARES] = (int64_t)MIN(units * units + 0.5, (double)MAX_AMOUNT),
                          [FIELD_LONGEST_NS] = duration_ns,
                          [FIELD_SUSPENDED_NS] = MAX(task_run_suspended_ns(run), 0),
                          [FIELD_CPU_NS] = run->cpu_ns,
                          [FIELD_ON_STACK_NS] = run->on_stack_ns,
                          [FIELD_CHANGE_KIB] = run->memory.net_kib,
                          [FIELD_ADDED_KIB] = MAX(run->memory.added_kib, 0),
                          [FIELD_HELD_KIB] = run->memory.held_kib,
                          [FIELD_NET_PEAK_KIB] = run->memory.net_peak_kib,
                          [FIELD_RESIDENT_KIB] = MAX(run->max_kib, 0),
                      }});
}
