#include "analysis/stints.h"

bool stint_continues(const struct profile *profile, const struct execution *stint,
                     const struct observation *seen)
{
    int64_t period_ns = profile->run.nominal_period_ns, gap_ns = seen->start_ns - stint->end_ns;
    if (stint->name != seen->sample.task || stint->bond != seen->sample.bond)
        return false;
    // A Metaflow task is its whole process. A Dask key hardly runs twice in a row, and recordings
    // of format 1 can have false starts within one run of it.
    return stint->bond == BOND_METAFLOW ||
           (stint->bond == BOND_DASK && gap_ns < 3 * period_ns / 2) ||
           (!seen->begins_task && gap_ns < period_ns / 2 + SEAM_NS);
}

void stints_observe(struct stints *stints, const struct observation *seen)
{
    if (seen->sample.bond == BOND_ASYNCIO)
        return;
    array_extend_to(&stints->latest, seen->thread);
    struct latest_stint *latest = &stints->latest.items[seen->thread];
    if (!latest->number ||
        !stint_continues(stints->profile, &stints->list.items[latest->number - 1], seen)) {
        if (!seen->weight_ns)
            return;
        uint32_t process = stints->profile->threads.items[seen->thread].process;
        array_push(&stints->list, (struct execution){process, seen->sample.task, seen->sample.bond,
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
    return order ? order : COMPARE(first->bond, second->bond); // a helper after its owner
}

void stints_conclude(struct stints *stints)
{
    execution_list *list = &stints->list;
    size_t kept = 0;
    array_sort(list, by_task_and_time);
    array_each(stint, list) {
        struct execution *owner = kept ? &list->items[kept - 1] : NULL;
        if (stint->bond & BOND_HELPER && owner && is_same_task(owner, stint) &&
            stint->start_ns < owner->end_ns) {
            owner->cpu_ns += stint->cpu_ns;
            owner->added_kib += stint->added_kib;
            owner->end_ns =
                owner->bond & BOND_HELPER ? MAX(owner->end_ns, stint->end_ns) : owner->end_ns;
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
