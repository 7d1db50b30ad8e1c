#include "export/fold.h"

const char *const group_names[] = {"node", "process", "thread", "task",
                                   NAMED_LABELS(LABEL_NAME) NULL};

_Static_assert(1 + 4 + LABEL_COUNT - FIRST_NAMED_LABEL <= MAX_KEY_WIDTH, "room for every group");

static uint32_t add_marker(struct dictionary *dictionary, uint32_t parent, struct buffer *name)
{
    struct frame frame = {.function = dictionary_add_string(dictionary, buffer_text(name))};
    buffer_truncate(name, 0);
    return dictionary_add_stack(dictionary,
                                (struct stack){parent, dictionary_add_frame(dictionary, frame)});
}

// What `--group` can put in front of a stack, by its bits.
static enum query_label label_of_group(size_t bit)
{
    static const enum query_label first[] = {BY_NODE, BY_PROCESS, BY_THREAD, BY_TASK};
    return bit < COUNT_OF(first) ? first[bit] : FIRST_NAMED_LABEL + (bit - COUNT_OF(first));
}

static uint32_t add_groups(struct profile *profile, unsigned groups, const uint32_t *values)
{
    struct buffer name = {0};
    uint32_t stack = EMPTY_STACK;
    each_field(bit, groups) {
        enum query_label label = label_of_group(bit);
        uint32_t value = *values++;
        if (label == BY_TASK && value == EMPTY_STRING)
            continue;
        buffer_format(&name, "%s:", group_names[bit]);
        if (label == BY_PROCESS)
            buffer_format(&name, "%u", profile->processes.items[value].row.pid);
        else if (label == BY_THREAD)
            profile_label_thread(profile, value, &name);
        else
            label_describe(profile, label, value, &name);
        stack = add_marker(&profile->dictionary, stack, &name);
    }
    buffer_fini(&name);
    return stack;
}

static int by_stack(const void *a, const void *b)
{
    const struct fold *first = a, *second = b;
    int order = COMPARE(first->groups, second->groups);
    return order ? order : COMPARE(first->stack, second->stack);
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

void folds_collect(struct profile *profile, const struct export_options *options, fold_list *folds)
{
    const struct metric_spec *metric = &metric_specs[options->metric];
    struct query query = {FACTS_SAMPLES, .by = {BY_STACK}, FIELD_BIT(metric->field)};
    size_t width = 1;
    each_field(bit, options->groups)
        query.by[width++] = label_of_group(bit);
    struct aggregate sums;
    query_run(profile, &query, &sums);

    struct buffer name = {0};
    buffer_append_text(&name, MARKER_NO_FRAME);
    uint32_t no_frame = add_marker(&profile->dictionary, EMPTY_STACK, &name);
    struct map indexes = {0}; // plus 1; threads of one name share a fold
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        struct fold fold = {add_groups(profile, options->groups, key + 1),
                            .stack = *key ? *key : no_frame};
        uint64_t id = (uint64_t)fold.groups << 32 | fold.stack;
        if (!map_get(&indexes, id)) {
            array_push(folds, fold);
            map_put(&indexes, id, folds->count);
        }
        int64_t *amount = &folds->items[map_get(&indexes, id) - 1].amount;
        double sum = (double)*amount +
                     aggregate_get(&sums, row, metric->field) * (metric->is_memory ? KIB : 1);
        *amount = (int64_t)CLAMP(sum, 0, 3.0 * (double)MAX_AMOUNT);
    }
    array_sort(folds, by_stack); // so that the rounding is the same however they were read
    round_counts(folds, metric->is_memory ? 1 : profile->run.nominal_period_ns);
    buffer_fini(&name);
    map_fini(&indexes);
    aggregate_fini(&sums);
}

size_t fold_unwind(const struct dictionary *dictionary, const struct fold *fold,
                   uint32_t frames[MAX_FOLD_DEPTH])
{
    size_t depth = dictionary_unwind(dictionary, fold->groups, frames);
    return depth + dictionary_unwind(dictionary, fold->stack, frames + depth);
}
