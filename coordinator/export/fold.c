#include "export/fold.h"

static uint32_t add_marker(struct dictionary *dictionary, uint32_t parent, struct buffer *name)
{
    struct frame frame = {.function = dictionary_add_string(dictionary, buffer_text(name))};
    buffer_truncate(name, 0);
    return dictionary_add_stack(dictionary,
                                (struct stack){parent, dictionary_add_frame(dictionary, frame)});
}

static uint32_t add_groups(struct profile *profile, unsigned groups, uint32_t thread, uint32_t task)
{
    struct dictionary *dictionary = &profile->dictionary;
    const struct profile_process *process =
        &profile->processes.items[profile->threads.items[thread].process];
    struct buffer name = {0};
    uint32_t stack = EMPTY_STACK;
    if (groups & GROUP_NODE) {
        buffer_format(&name, "node:%s", profile->nodes.items[process->node].name);
        stack = add_marker(dictionary, stack, &name);
    }
    if (groups & GROUP_PROCESS) {
        buffer_format(&name, "process:%u", process->row.pid);
        stack = add_marker(dictionary, stack, &name);
    }
    if (groups & GROUP_THREAD) {
        buffer_append_text(&name, "thread:");
        profile_label_thread(profile, thread, &name);
        stack = add_marker(dictionary, stack, &name);
    }
    if (task != EMPTY_STRING) {
        buffer_format(&name, "task:%s", dictionary_string(dictionary, task));
        stack = add_marker(dictionary, stack, &name);
    }
    buffer_fini(&name);
    return stack;
}

static void round_counts(fold_list *folds, int64_t unit)
{
    int64_t carried = unit / 2;
    array_each(fold, folds) {
        carried += fold->amount;
        fold->count = carried / unit;
        carried %= unit;
    }
}

bool folds_collect(struct profile *profile, const struct export_options *options, fold_list *folds,
                   struct error *error)
{
    unsigned groups = options->groups;
    unsigned dimensions =
        BY_STACK | (groups & GROUP_TASK ? BY_TASK : 0) | (groups & ~GROUP_TASK ? BY_THREAD : 0);
    total_list totals = {0};
    struct map prefixes = {0}, indexes = {0}; // both plus 1
    struct buffer name = {0};
    bool collected = totals_collect(profile, dimensions, &totals, error);
    buffer_append_text(&name, MARKER_NO_FRAME);
    uint32_t no_frame = add_marker(&profile->dictionary, EMPTY_STACK, &name);
    array_each(total, &totals) {
        uint64_t owner = (uint64_t)total->thread << 32 | total->task;
        if (!total_amount(total, options->metric))
            continue;
        if (!map_get(&prefixes, owner))
            map_put(&prefixes, owner, 1 + add_groups(profile, groups, total->thread, total->task));
        struct fold fold = {map_get(&prefixes, owner) - 1,
                            .stack = total->stack ? total->stack : no_frame};
        uint64_t key = (uint64_t)fold.groups << 32 | fold.stack;
        if (!map_get(&indexes, key)) {
            array_push(folds, fold);
            map_put(&indexes, key, folds->count);
        }
        folds->items[map_get(&indexes, key) - 1].amount += total_amount(total, options->metric);
    }
    round_counts(folds, options->metric == METRIC_MEMORY ? 1 : profile->run.nominal_period_ns);
    buffer_fini(&name);
    map_fini(&prefixes);
    map_fini(&indexes);
    array_fini(&totals);
    return collected;
}

size_t fold_unwind(const struct dictionary *dictionary, const struct fold *fold,
                   uint32_t frames[MAX_FOLD_DEPTH])
{
    size_t depth = dictionary_unwind(dictionary, fold->groups, frames);
    return depth + dictionary_unwind(dictionary, fold->stack, frames + depth);
}
