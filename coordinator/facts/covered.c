#include "facts/covered.h"

#define MAX_JUMP_NS (100 * MILLISECOND) // that a clock's error may excuse

void covered_add_facts(covered_list *list, const struct facts *facts,
                       const struct dictionary *dictionary)
{
    for (size_t row = 0; row < facts->count; row++)
        array_push(list, (struct covered){
                             dictionary_process(dictionary, FACT(facts, PROCESS_ROW, row)).node,
                             facts_time(facts, row), FACT(facts, CLOCK_ERROR_NS, row),
                             FACT(facts, PERIOD_NS, row)});
}

void covered_to_facts(const covered_list *list, struct dictionary *dictionary, struct facts *facts)
{
    facts_reset(facts, FACTS_COVERAGE, fields_recorded(FACTS_COVERAGE));
    array_each(covered, list)
        facts_push(facts, &(struct fact){{
                              [FIELD_START] = covered->time.start_ns,
                              [FIELD_END] = covered->time.end_ns,
                              [FIELD_PROCESS_ROW] = dictionary_add_process(
                                  dictionary, (struct process_row){.node = covered->node}),
                              [FIELD_CLOCK_ERROR_NS] = covered->clock_error_ns,
                              [FIELD_PERIOD_NS] = covered->period_ns,
                          }});
}

static int by_node_and_time(const void *a, const void *b)
{
    const struct covered *first = a, *second = b;
    int order = COMPARE(first->node, second->node);
    return order ? order : COMPARE(first->time.start_ns, second->time.start_ns);
}

// A change of rate may leave out a period or so.
static bool meets(const struct covered *earlier, const struct covered *later)
{
    int64_t jump_ns = MIN(earlier->clock_error_ns + later->clock_error_ns, MAX_JUMP_NS);
    return earlier->node == later->node && later->time.start_ns - earlier->time.end_ns - jump_ns <
                                               2 * MAX(earlier->period_ns, later->period_ns);
}

void covered_join(covered_list *list)
{
    struct covered *last = NULL;
    array_sort(list, by_node_and_time);
    array_each(covered, list) {
        if (last && meets(last, covered))
            *last = (struct covered){
                last->node,
                {last->time.start_ns, MAX(last->time.end_ns, covered->time.end_ns)},
                MAX(last->clock_error_ns, covered->clock_error_ns),
                covered->period_ns};
        else
            *(last = last ? last + 1 : covered) = *covered;
    }
    list->count = last ? last + 1 - list->items : 0;
}

struct time_range covered_find(const covered_list *list, uint32_t node, int64_t time_ns)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_node_and_time(&list->items[middle],
                             &(struct covered){node, .time.start_ns = time_ns}) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && list->items[low - 1].node == node ? list->items[low - 1].time
                                                    : (struct time_range){0};
}
