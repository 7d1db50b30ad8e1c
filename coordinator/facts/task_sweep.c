#include "facts/task_sweep.h"

#include "common/text.h"

#define MAX_CONCURRENT 64 // runs that are searched for a GPU sample's task

// One process's runs, in order of when they were first seen.
struct cursor {
    struct task_run *first, *next, *end;
    ARRAY(struct task_run *) open;
};

static int by_process_and_sighting(const void *a, const void *b)
{
    const struct task_run *first = a, *second = b;
    int order = COMPARE(first->process, second->process);
    return order ? order : COMPARE(first->seen.start_ns, second->seen.start_ns);
}

void task_sweep_init(struct task_sweep *sweep, struct task_runs *runs)
{
    *sweep = (struct task_sweep){.runs = runs};
    array_sort(&runs->list, by_process_and_sighting);
    struct cursor *cursor = NULL;
    array_each(run, &runs->list) {
        run->min_kib = run->max_kib = run->gpu_ns = run->gpu_kib = UNMEASURED;
        if (!cursor || cursor->first->process != run->process) {
            map_put_pointer(&sweep->processes, run->process, cursor = NEW(struct cursor));
            cursor->first = cursor->next = run;
        }
        cursor->end = run + 1;
    }
}

void task_sweep_fini(struct task_sweep *sweep)
{
    array_each(run, &sweep->runs->list) {
        struct cursor *cursor = map_get_pointer(&sweep->processes, run->process);
        array_fini(&cursor->open);
    }
    map_fini_freeing_values(&sweep->processes);
}

static struct cursor *find_cursor(const struct task_sweep *sweep, const struct facts *facts,
                                  size_t row)
{
    return map_get_pointer(&sweep->processes, process_identity(sweep->runs->dictionary,
                                                               FACT(facts, PROCESS_ROW, row)));
}

static void add_level(struct cursor *cursor, struct time_range time, int64_t kib)
{
    // Clock corrections make neighbours overlap by a sliver.
    int64_t sliver_ns = MIN((time.end_ns - time.start_ns) / 4, MILLISECOND);
    for (; cursor->next != cursor->end && cursor->next->seen.start_ns < time.end_ns - sliver_ns;
         cursor->next++)
        array_push(&cursor->open, cursor->next);
    for (size_t i = cursor->open.count; i-- > 0;) {
        struct task_run *run = cursor->open.items[i];
        if (run->seen.end_ns <= time.start_ns + sliver_ns) {
            array_remove(&cursor->open, i);
            continue;
        }
        run->min_kib = run->min_kib == UNMEASURED ? kib : MIN(run->min_kib, kib);
        run->max_kib = MAX(run->max_kib, kib);
    }
}

void task_sweep_add_memory(struct task_sweep *sweep, const struct facts *memory)
{
    for (size_t row = 0; row < memory->count; row++) {
        struct cursor *cursor = find_cursor(sweep, memory, row);
        if (cursor)
            add_level(cursor, facts_time(memory, row), FACT(memory, RESIDENT_KIB, row));
    }
}

// The last run of that name that had begun by then, or null.
static struct task_run *find_run(const struct task_sweep *sweep, const struct cursor *cursor,
                                 const char *name, int64_t time_ns)
{
    struct task_run *low = cursor->first, *high = cursor->end;
    while (low < high) {
        struct task_run *middle = low + (high - low) / 2;
        if (middle->seen.start_ns <= time_ns + SEAM_NS)
            low = middle + 1;
        else
            high = middle;
    }
    for (struct task_run *run = low; run > cursor->first && low - run < MAX_CONCURRENT;)
        if (text_equal(task_run_name(sweep->runs, --run), name))
            return run;
    return NULL;
}

void task_sweep_add_gpu(struct task_sweep *sweep, const struct facts *samples)
{
    for (size_t row = 0; row < samples->count; row++) {
        int64_t gpu_ns = FACT(samples, GPU_NS, row), gpu_kib = FACT(samples, GPU_KIB, row);
        const struct cursor *cursor = gpu_ns || gpu_kib ? find_cursor(sweep, samples, row) : NULL;
        struct task_run *run =
            cursor ? find_run(sweep, cursor, samples->texts.items[FACT(samples, NAME, row)],
                              FACT(samples, START, row))
                   : NULL;
        if (run) {
            run->gpu_ns = MIN(MAX(run->gpu_ns, 0) + gpu_ns, MAX_AMOUNT);
            run->gpu_kib = gpu_kib ? MAX(run->gpu_kib, gpu_kib) : run->gpu_kib;
        }
    }
}
