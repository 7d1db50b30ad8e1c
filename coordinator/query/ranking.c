#include "query/ranking.h"

#include "common/text.h"
#include "query/stack_class.h"
#include "query/task_group.h"

#include <string.h>

const char *const rank_by_names[] = {"function", "line", "task",   "key",
                                     "process",  "node", "thread", NULL};

struct builder {
    struct ranking *ranking;
    const struct profile *profile;
    enum rank_by by;
    bool shows_plumbing;
    struct stack_classes classes;
    struct intern keys;
    ARRAY(size_t) last_total; // by row, so that recursion counts once
    struct buffer label;
};

int64_t sum_states(const int64_t by_state_ns[STATE_COUNT], unsigned states)
{
    int64_t sum_ns = 0;
    for (int state = 0; state < STATE_COUNT; state++)
        if (states & STATE_BIT(state))
            sum_ns += by_state_ns[state];
    return sum_ns;
}

// The row's name is null if it is new.
static struct ranked *find_row(struct builder *builder, const void *key, size_t size)
{
    uint32_t index = intern_add(&builder->keys, key, size);
    array_extend_to(&builder->ranking->rows, index);
    array_extend_to(&builder->last_total, index);
    return &builder->ranking->rows.items[index];
}

static struct ranked *frame_row(struct builder *builder, uint32_t id)
{
    const struct dictionary *dictionary = &builder->profile->dictionary;
    struct frame frame = dictionary_frame(dictionary, id);
    bool is_native = frame.line == NATIVE_LINE;
    if (builder->by == RANK_FUNCTION || is_native)
        frame.line = 0;
    struct ranked *row = find_row(builder, &frame, sizeof frame);
    if (row->name)
        return row;
    struct arena *texts = &builder->ranking->texts;
    row->name = arena_text(texts, dictionary_string(dictionary, frame.function));
    row->file = frame.file ? arena_text(texts, dictionary_string(dictionary, frame.file)) : NULL;
    row->line = frame.line;
    row->is_native = is_native;
    return row;
}

static struct ranked *named_row(struct builder *builder, const char *name)
{
    struct ranked *row = find_row(builder, name, strlen(name));
    if (!row->name)
        row->name = arena_text(&builder->ranking->texts, name);
    return row;
}

static struct ranked *task_row(struct builder *builder, const struct total *total)
{
    const char *name = total->task == EMPTY_STRING
                           ? "[no task]"
                           : dictionary_string(&builder->profile->dictionary, total->task);
    if (builder->by == RANK_TASK)
        name = task_group(name, total->task_source, &builder->label);
    struct ranked *row = named_row(builder, name);
    row->cpu_ns += total->cpu_ns;
    return row;
}

static struct ranked *thread_row(struct builder *builder, uint32_t index)
{
    const struct profile *profile = builder->profile;
    const struct profile_thread *thread = &profile->threads.items[index];
    const struct profile_process *process = &profile->processes.items[thread->process];
    uint32_t key = builder->by == RANK_NODE      ? process->node
                   : builder->by == RANK_PROCESS ? thread->process
                                                 : index;
    struct ranked *row = find_row(builder, &key, sizeof key);
    if (row->name)
        return row;
    row->name = row->node = profile->nodes.items[process->node].name;
    if (builder->by == RANK_NODE)
        return row;

    row->pid = process->row.pid;
    if (builder->by == RANK_PROCESS)
        row->peak = process->peak;
    buffer_truncate(&builder->label, 0);
    profile_label_process(profile, thread->process, &builder->label);
    if (builder->by == RANK_THREAD) {
        row->tid = thread->tid;
        buffer_append_text(&builder->label, ": ");
        profile_label_thread(profile, index, &builder->label);
    }
    row->name = arena_text(&builder->ranking->texts, buffer_text(&builder->label));
    return row;
}

// Up to its last Python frame, if it has one.
static uint32_t stack_without_natives(const struct dictionary *dictionary, uint32_t stack)
{
    for (uint32_t id = stack; id != EMPTY_STACK; id = dictionary_stack(dictionary, id).parent) {
        struct frame frame = dictionary_frame(dictionary, dictionary_stack(dictionary, id).frame);
        if (frame.line != NATIVE_LINE &&
            !text_equal(dictionary_string(dictionary, frame.function), MARKER_NATIVE_CUT))
            return id;
    }
    return stack;
}

// A row that has all of the total, or null if that is shared along its stack.
static struct ranked *sole_row(struct builder *builder, const struct total *total)
{
    if (builder->by > RANK_LINE)
        return builder->by <= RANK_KEY ? task_row(builder, total)
                                       : thread_row(builder, total->thread);
    struct stack_class class = stack_classes_find(&builder->classes, total->stack);
    if (builder->shows_plumbing || class.own || class.plain == total->stack)
        return NULL;
    buffer_truncate(&builder->label, 0);
    buffer_format(&builder->label, "[%s plumbing]", class.framework ? class.framework : "Python");
    return named_row(builder, buffer_text(&builder->label));
}

static void add_total(struct builder *builder, const struct total *total, size_t number)
{
    const struct dictionary *dictionary = &builder->profile->dictionary;
    int64_t counted_ns = builder->ranking->states & STATE_BIT(total->state) ? total->weight_ns : 0;
    struct ranked *row = sole_row(builder, total);
    if (row) {
        row->by_state_ns[total->state] += total->weight_ns;
        row->total_ns += counted_ns;
        row->total_kib = row->self_kib += total->growth_kib;
        row->total_gpu_ns = row->self_gpu_ns += total->gpu_ns;
        row->gpu_kib = MAX(row->gpu_kib, total->gpu_kib);
        return;
    }
    uint32_t stack = builder->shows_plumbing
                         ? total->stack
                         : stack_classes_find(&builder->classes, total->stack).plain;
    // What a GPU does is the line's, and not that of the driver's function that waits for it.
    uint32_t caller = stack_without_natives(dictionary, stack);
    uint32_t leaf = builder->by == RANK_LINE ? caller : stack;
    for (uint32_t id = leaf; id != EMPTY_STACK; id = dictionary_stack(dictionary, id).parent) {
        if (!builder->shows_plumbing &&
            stack_classes_find(&builder->classes, id).origin == ORIGIN_PLUMBING)
            continue;
        row = frame_row(builder, dictionary_stack(dictionary, id).frame);
        size_t *last = &builder->last_total.items[row - builder->ranking->rows.items];
        if (id == leaf) {
            row->by_state_ns[total->state] += total->weight_ns;
            row->self_kib += total->growth_kib;
        }
        row->self_gpu_ns += id == caller ? total->gpu_ns : 0;
        row->gpu_kib = MAX(row->gpu_kib, total->gpu_kib);
        if (*last != number) {
            row->total_gpu_ns += total->gpu_ns;
            row->total_ns += counted_ns;
            row->total_kib += total->growth_kib;
        }
        *last = number;
    }
}

static int by_time(const void *a, const void *b)
{
    const struct ranked *first = a, *second = b;
    int order = COMPARE(second->self_ns, first->self_ns);
    order = order ? order : COMPARE(second->total_ns, first->total_ns);
    return order ? order : strcmp(first->name, second->name);
}

static int by_growth(const void *a, const void *b)
{
    const struct ranked *first = a, *second = b;
    int order = COMPARE(second->self_kib, first->self_kib);
    order = order ? order : COMPARE(second->total_kib, first->total_kib);
    return order ? order : by_time(a, b);
}

static int by_gpu(const void *a, const void *b)
{
    const struct ranked *first = a, *second = b;
    int order = COMPARE(second->self_gpu_ns, first->self_gpu_ns);
    order = order ? order : COMPARE(second->total_gpu_ns, first->total_gpu_ns);
    return order ? order : by_time(a, b);
}

static void take_figures(void *context, const char *group, const struct task_figures *figures)
{
    named_row(context, group)->tasks = *figures;
}

static void build(struct builder *builder, const total_list *totals)
{
    struct ranking *ranking = builder->ranking;
    const struct profile *profile = builder->profile;
    for (size_t i = 0; i < totals->count; i++)
        add_total(builder, &totals->items[i], i + 1);
    for (uint32_t i = 0; ranking->has_starvation && i < profile->threads.count; i++) {
        struct ranked *row = thread_row(builder, i);
        row->cpu_ns += profile->threads.items[i].cpu_ns;
        row->starved_ns += profile->threads.items[i].starved_ns;
    }
    // A function that never counts is noise. A thread, process, node or task that never does is
    // news.
    for (size_t i = ranking->rows.count; i-- > 0;) {
        struct ranked *row = &ranking->rows.items[i];
        row->self_ns = sum_states(row->by_state_ns, ranking->states);
        int64_t amounts[] = {row->total_ns, row->total_kib, row->total_gpu_ns};
        if (!amounts[ranking->metric] && builder->by <= RANK_LINE)
            array_remove(&ranking->rows, i);
    }
    array_sort(&ranking->rows, ranking->metric == METRIC_TIME     ? by_time
                               : ranking->metric == METRIC_MEMORY ? by_growth
                                                                  : by_gpu);
}

bool ranking_init(struct ranking *ranking, struct profile *profile, struct ranking_options options,
                  struct error *error)
{
    enum rank_by by = options.by;
    *ranking = (struct ranking){by, .metric = options.metric,
                                .has_starvation = by > RANK_KEY && !profile->selection.task};
    ranking->has_cpu = ranking->has_starvation || by == RANK_TASK || by == RANK_KEY;
    total_list totals = {0};
    unsigned dimension = by <= RANK_LINE ? BY_STACK : by <= RANK_KEY ? BY_TASK : BY_THREAD;
    bool collected = totals_collect(profile, dimension | BY_STATE, &totals, error);
    array_each(total, &totals) {
        ranking->by_state_ns[total->state] += total->weight_ns;
        ranking->growth_kib += total->growth_kib;
        ranking->gpu_ns += total->gpu_ns;
    }
    ranking->states = options.states                                     ? options.states
                      : sum_states(ranking->by_state_ns, RUNNING_STATES) ? RUNNING_STATES
                                                                         : ALL_STATES;
    ranking->counted_ns = sum_states(ranking->by_state_ns, ranking->states);

    struct builder builder = {ranking, profile, by, options.shows_plumbing,
                              .classes.dictionary = &profile->dictionary};
    if (collected && by == RANK_TASK)
        collected = task_figures_collect(profile, take_figures, &builder, error);
    build(&builder, &totals);
    stack_classes_fini(&builder.classes);
    intern_fini(&builder.keys);
    array_fini(&builder.last_total);
    buffer_fini(&builder.label);
    array_fini(&totals);
    return collected;
}

void ranking_fini(struct ranking *ranking)
{
    array_fini(&ranking->rows);
    arena_fini(&ranking->texts);
}
