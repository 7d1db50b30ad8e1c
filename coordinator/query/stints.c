#include "query/stints.h"

bool stint_continues(const struct profile *profile, const struct execution *stint,
                     const struct observation *seen)
{
    int64_t period_ns = profile->run.nominal_period_ns, gap_ns = seen->start_ns - stint->end_ns;
    if (stint->name != seen->sample.task || stint->task_source != seen->sample.task_source)
        return false;
    // A Metaflow task is its whole process. A Dask key hardly runs twice in a row, and recordings
    // of format 1 can have false starts within one run of it.
    return stint->task_source == TASK_SOURCE_METAFLOW ||
           (stint->task_source == TASK_SOURCE_DASK && gap_ns < 3 * period_ns / 2) ||
           (!seen->begins_task && gap_ns < period_ns / 2 + SEAM_NS);
}

// An asyncio task is one run, however often it is suspended.
static struct execution *extend_asyncio_task(struct stints *stints, uint32_t process, uint32_t name,
                                             int64_t start_ns, int64_t end_ns)
{
    uint64_t key = (uint64_t)process << 32 | name;
    if (!map_get(&stints->asyncio_numbers, key)) {
        array_push(&stints->of_asyncio,
                   (struct execution){process, name, TASK_SOURCE_ASYNCIO, .start_ns = start_ns});
        map_put(&stints->asyncio_numbers, key, stints->of_asyncio.count);
    }
    struct execution *task = &stints->of_asyncio.items[map_get(&stints->asyncio_numbers, key) - 1];
    task->start_ns = MIN(task->start_ns, start_ns);
    task->end_ns = MAX(task->end_ns, end_ns);
    return task;
}

void stints_extend(struct stints *stints, const struct event *asyncio_task)
{
    extend_asyncio_task(stints, asyncio_task->process,
                        dictionary_add_string(&stints->profile->dictionary, asyncio_task->name),
                        asyncio_task->start_ns, asyncio_task->end_ns);
}

static void observe_asyncio(struct stints *stints, const struct observation *seen)
{
    if (seen->sample.task == EMPTY_STRING || !seen->weight_ns || stints->list.count)
        return;
    struct execution *task =
        extend_asyncio_task(stints, stints->profile->threads.items[seen->thread].process,
                            seen->sample.task, seen->start_ns, seen->end_ns);
    task->on_stack_ns += seen->weight_ns;
    task->added_kib += MAX(seen->growth_kib, 0);
    task->cpu_ns = UNMEASURED;
}

void stints_observe(struct stints *stints, const struct observation *seen)
{
    if (seen->sample.task_source == TASK_SOURCE_ASYNCIO) {
        observe_asyncio(stints, seen);
        return;
    }
    array_extend_to(&stints->latest, seen->thread);
    struct latest_stint *latest = &stints->latest.items[seen->thread];
    if (!latest->number ||
        !stint_continues(stints->profile, &stints->list.items[latest->number - 1], seen)) {
        if (!seen->weight_ns)
            return;
        uint32_t process = stints->profile->threads.items[seen->thread].process;
        array_push(&stints->list,
                   (struct execution){process, seen->sample.task, seen->sample.task_source,
                                      .start_ns = seen->start_ns});
        *latest = (struct latest_stint){.number = stints->list.count};
    }
    struct execution *stint = &stints->list.items[latest->number - 1];
    latest->held_kib = MAX(latest->held_kib + seen->growth_kib, 0);
    stint->added_kib = MAX(stint->added_kib, latest->held_kib);
    stint->cpu_ns += seen->cpu_ns;
    stint->end_ns = MAX(stint->end_ns, seen->end_ns);
}

bool is_same_task(const struct execution *a, const struct execution *b)
{
    return a->process == b->process && a->name == b->name;
}

int by_task_and_time(const void *a, const void *b)
{
    const struct execution *first = a, *second = b;
    int order = COMPARE(first->process, second->process);
    order = order ? order : COMPARE(first->name, second->name);
    order = order ? order : COMPARE(first->start_ns, second->start_ns);
    return order ? order
                 : COMPARE(first->task_source, second->task_source); // a helper after its owner
}

void stints_conclude(struct stints *stints, bool has_timed_tasks)
{
    execution_list *list = &stints->list;
    if (!list->count && !has_timed_tasks)
        array_each(task, &stints->of_asyncio)
            if (task->on_stack_ns)
                array_push(list, *task);
    array_fini(&stints->of_asyncio);
    map_fini(&stints->asyncio_numbers);
    size_t kept = 0;
    array_sort(list, by_task_and_time);
    array_each(stint, list) {
        struct execution *owner = kept ? &list->items[kept - 1] : NULL;
        if (stint->task_source & TASK_SOURCE_HELPER && owner && is_same_task(owner, stint) &&
            stint->start_ns < owner->end_ns) {
            owner->cpu_ns += stint->cpu_ns;
            owner->added_kib += stint->added_kib;
            owner->end_ns = owner->task_source & TASK_SOURCE_HELPER
                                ? MAX(owner->end_ns, stint->end_ns)
                                : owner->end_ns;
        } else {
            list->items[kept++] = *stint;
        }
    }
    list->count = kept;
    array_each(each, list) {
        each->seen_from_ns = each->start_ns;
        each->seen_to_ns = each->end_ns;
    }
    array_fini(&stints->latest);
}
