#include "query/task_figures.h"

#include "query/executions.h"
#include "query/task_group.h"

static int64_t length_of(const struct execution *execution)
{
    return execution->end_ns - execution->start_ns;
}

static int by_name_and_length(const void *a, const void *b)
{
    const struct execution *first = a, *second = b;
    int order = COMPARE(first->name, second->name);
    return order ? order : COMPARE(length_of(first), length_of(second));
}

// Renames each to its group, and drops the parts that child processes had in them.
static void sort_into_groups(struct dictionary *dictionary, execution_list *executions)
{
    struct buffer group = {0};
    size_t kept = 0;
    array_each(execution, executions) {
        task_group(dictionary_string(dictionary, execution->name), execution->task_source, &group);
        execution->name = dictionary_add_string(dictionary, buffer_text(&group));
        if (!(execution->task_source & TASK_SOURCE_HELPER))
            executions->items[kept++] = *execution;
    }
    executions->count = kept;
    array_sort(executions, by_name_and_length);
    buffer_fini(&group);
}

static struct task_figures sum_up(const struct execution *sorted, size_t count)
{
    struct task_figures figures = {
        count,
        (length_of(&sorted[(count - 1) / 2]) + length_of(&sorted[count / 2])) / 2,
        length_of(&sorted[(count * 99 - 1) / 100]),
        .longest_ns = length_of(&sorted[count - 1]),
    };
    for (size_t i = 0; i < count; i++) {
        figures.suspended_ns += MAX(execution_suspended_ns(&sorted[i]), 0);
        figures.peak_kib = MAX(figures.peak_kib, sorted[i].max_kib);
        figures.added_kib = MAX(figures.added_kib, sorted[i].added_kib);
    }
    return figures;
}

bool task_figures_collect(struct profile *profile,
                          void (*take)(void *context, const char *group,
                                       const struct task_figures *figures),
                          void *context, struct error *error)
{
    execution_list all = {0};
    bool collected = executions_collect(profile, &all, error);
    sort_into_groups(&profile->dictionary, &all);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end].name == all.items[first].name)
            end++;
        struct task_figures figures = sum_up(all.items + first, end - first);
        take(context, dictionary_string(&profile->dictionary, all.items[first].name), &figures);
    }
    array_fini(&all);
    return collected;
}
