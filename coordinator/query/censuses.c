#include "query/censuses.h"

#include "store/censuses.h"

#define MAX_ROWS 100000

static bool is_of(const struct census_row *row, int64_t node, uint32_t pid, uint64_t start_ticks)
{
    return row->node == node && row->process.pid == pid && row->process.start_ticks == start_ticks;
}

static int by_size(const void *a, const void *b)
{
    const struct census_series *first = a, *second = b;
    int order = COMPARE(second->rows[second->largest].private_bytes,
                        first->rows[first->largest].private_bytes);
    return order ? order : COMPARE(first->rows->id, second->rows->id);
}

void census_list_init(struct census_list *list, const struct profile *profile)
{
    *list = (struct census_list){0};
    int64_t from_ns = profile->selection.from_ns;
    recording_list_censuses(profile->recording, from_ns ? from_ns : INT64_MIN,
                            profile->selection.to_ns, MAX_ROWS, &list->arena, &list->rows);
    array_each(row, &list->rows) {
        const struct node_row *node = profile_find_node(profile, row->node);
        if (!node || !profile_selects_process(profile, node, row->process.pid,
                                              row->process.start_ticks, row->process.labels))
            continue;
        struct census_series *series = list->series.count ? array_last(&list->series) : NULL;
        if (!series || series->rows + series->count != row ||
            !is_of(series->rows, row->node, row->process.pid, row->process.start_ticks)) {
            array_push(&list->series, (struct census_series){row, .count = 1});
            continue;
        }
        if (row->private_bytes >= series->rows[series->largest].private_bytes)
            series->largest = series->count;
        series->count++;
    }
    array_sort(&list->series, by_size);
}

void census_list_fini(struct census_list *list)
{
    array_fini(&list->series);
    array_fini(&list->rows);
    arena_fini(&list->arena);
}

const struct census_series *census_list_find(const struct census_list *list, int64_t node,
                                             uint32_t pid, uint64_t start_ticks)
{
    array_each(series, &list->series)
        if (is_of(series->rows, node, pid, start_ticks))
            return series;
    return NULL;
}

const Wire__Census *census_list_read(struct census_list *list, const struct profile *profile,
                                     const struct census_row *row)
{
    return recording_read_census(profile->recording, row->id, &list->arena);
}
