#include "query/ranking.h"

#include "common/text.h"
#include "query/spans.h"
#include "query/trace_ranking.h"

#include <string.h>

const char *const rank_by_names[] = {
    "function", "line",   "task",   "key",
    "process",  "node",   "thread", NAMED_LABELS(LABEL_NAME) "label:KEY",
    "operator", "kernel", NULL};

struct builder {
    struct ranking *ranking;
    struct profile *profile;
    enum query_label label;
    bool shows_plumbing;
    struct intern keys;
    ARRAY(size_t) last_part; // by row, so that recursion counts once
    size_t parts;            // so far
    bool has_phase;          // the part of a sample whose spans are being told
    struct buffer text;
};

// One row of the query's answer.
struct part {
    size_t number;
    uint32_t value;
    enum state state;
    double wall_ns, cpu_ns, amounts[METRIC_COUNT];
    int64_t gpu_kib;
};

double sum_states(const double by_state_ns[STATE_COUNT], unsigned states)
{
    double sum_ns = 0;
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
    array_extend_to(&builder->last_part, index);
    return &builder->ranking->rows.items[index];
}

static struct ranked *frame_row(struct builder *builder, uint32_t id)
{
    const struct dictionary *dictionary = &builder->profile->dictionary;
    struct frame frame = dictionary_frame(dictionary, id);
    bool is_native = frame.line == NATIVE_LINE;
    if (builder->ranking->by == RANK_FUNCTION || is_native)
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

static struct ranked *label_row(struct builder *builder, uint32_t value)
{
    const struct profile *profile = builder->profile;
    enum query_label label = builder->label;
    struct ranked *row = find_row(builder, &value, sizeof value);
    if (row->name)
        return row;
    buffer_truncate(&builder->text, 0);
    label_describe(profile, label, value, &builder->text);
    row->name = arena_text(&builder->ranking->texts, buffer_text(&builder->text));
    if (label == BY_THREAD) {
        row->tid = profile->threads.items[value].tid;
        value = profile->threads.items[value].process;
    }
    if (label == BY_PROCESS)
        row->peak = profile->processes.items[value].peak;
    if (label == BY_THREAD || label == BY_PROCESS) {
        row->pid = profile->processes.items[value].row.pid;
        value = profile->processes.items[value].node;
    }
    if (label >= BY_PROCESS && label <= BY_THREAD)
        row->node = profile->nodes.items[value].name;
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

// A row that has all of the part, or null if that is shared along its stack.
static struct ranked *sole_row(struct builder *builder, const struct part *part)
{
    if (builder->label != BY_STACK)
        return label_row(builder, part->value);
    struct stack_class class = stack_classes_find(&builder->profile->sites.classes, part->value);
    if (builder->shows_plumbing || class.own || class.plain == part->value)
        return NULL;
    char name[64];
    snprintf(name, sizeof name, "[%s plumbing]",
             class.framework ? class.framework->name : "Python");
    struct ranked *row = find_row(builder, name, strlen(name));
    row->name = row->name ? row->name : arena_text(&builder->ranking->texts, name);
    return row;
}

static void add_to_row(struct builder *builder, struct ranked *row, const struct part *part,
                       bool is_leaf, bool is_python_leaf)
{
    size_t *last = &builder->last_part.items[row - builder->ranking->rows.items];
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        // What a GPU does is the line's, and not that of the driver's function that waits for it.
        row->self[metric] +=
            (metric == METRIC_GPU ? is_python_leaf : is_leaf) ? part->amounts[metric] : 0;
        row->total[metric] += *last != part->number ? part->amounts[metric] : 0;
    }
    row->by_state_ns[part->state] += is_leaf ? part->wall_ns : 0;
    row->cpu_ns += part->cpu_ns;
    row->gpu_kib = MAX(row->gpu_kib, part->gpu_kib);
    *last = part->number;
}

static void add_part(struct builder *builder, const struct part *part)
{
    const struct dictionary *dictionary = &builder->profile->dictionary;
    struct stack_classes *classes = &builder->profile->sites.classes;
    struct ranked *row = sole_row(builder, part);
    if (row) {
        add_to_row(builder, row, part, true, true);
        return;
    }
    uint32_t stack =
        builder->shows_plumbing ? part->value : stack_classes_find(classes, part->value).plain;
    uint32_t caller = stack_without_natives(dictionary, stack);
    uint32_t leaf = builder->ranking->by == RANK_LINE ? caller : stack;
    for (uint32_t id = leaf; id != EMPTY_STACK; id = dictionary_stack(dictionary, id).parent)
        if (builder->shows_plumbing || stack_classes_find(classes, id).origin != ORIGIN_PLUMBING)
            add_to_row(builder, frame_row(builder, dictionary_stack(dictionary, id).frame), part,
                       id == leaf, id == caller);
}

static void add_answer(struct builder *builder, const struct aggregate *answer, unsigned states)
{
    struct ranking *ranking = builder->ranking;
    for (size_t row = 0; row < answer->count; row++)
        ranking->by_state_ns[aggregate_key(answer, row)[1]] +=
            aggregate_get(answer, row, FIELD_WALL_NS);
    ranking->states = states                                                 ? states
                      : sum_states(ranking->by_state_ns, RUNNING_STATES) > 0 ? RUNNING_STATES
                                                                             : ALL_STATES;
    for (size_t row = 0; row < answer->count; row++) {
        const uint32_t *key = aggregate_key(answer, row);
        struct part part = {++builder->parts,
                            key[0],
                            key[1],
                            aggregate_get(answer, row, FIELD_WALL_NS),
                            aggregate_get(answer, row, FIELD_CPU_NS),
                            .gpu_kib = aggregate_integer(answer, row, FIELD_GPU_KIB)};
        for (int metric = 0; metric < METRIC_COUNT; metric++) {
            if (metric != METRIC_TIME || ranking->states & STATE_BIT(part.state))
                part.amounts[metric] = aggregate_get(answer, row, metric_specs[metric].field);
            ranking->sums[metric] += part.amounts[metric];
        }
        add_part(builder, &part);
    }
}

static void add_usage(struct builder *builder)
{
    struct aggregate sums;
    query_run(
        builder->profile,
        &(struct query){FACTS_USAGE, .by = {builder->label}, FIELD(CPU_NS) | FIELD(STARVED_NS)},
        &sums);
    for (size_t i = 0; i < sums.count; i++) {
        struct ranked *row = label_row(builder, *aggregate_key(&sums, i));
        row->cpu_ns += aggregate_get(&sums, i, FIELD_CPU_NS);
        row->starved_ns += aggregate_get(&sums, i, FIELD_STARVED_NS);
    }
    aggregate_fini(&sums);
}

static struct part part_of_sample(const struct builder *builder, const struct observation *seen,
                                  double share)
{
    struct part part = {
        .number = builder->parts, .state = seen->sample.state, share * (double)seen->weight_ns};
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (metric != METRIC_TIME || builder->ranking->states & STATE_BIT(part.state))
            part.amounts[metric] =
                share * (double)observation_amount(seen, metric_specs[metric].field);
    return part;
}

static void add_to_phase(struct builder *builder, enum phase phase, const struct observation *seen,
                         double share)
{
    builder->parts++;
    struct part part = part_of_sample(builder, seen, share);
    uint32_t name = dictionary_add_string(&builder->profile->dictionary, phase_names[phase]);
    add_to_row(builder, label_row(builder, name), &part, true, true);
}

// A span that is named after a phase claims the time that has none.
static void take_span_as_phase(void *context, uint32_t name, const struct observation *seen,
                               double share, bool is_innermost)
{
    struct builder *builder = context;
    enum phase phase = phase_from_name(dictionary_string(&builder->profile->dictionary, name));
    if (is_innermost)
        builder->has_phase = code_sites_phase(&builder->profile->sites, seen->sample.stack);
    if (phase && !builder->has_phase) {
        add_to_phase(builder, PHASE_OTHER, seen, -share);
        add_to_phase(builder, phase, seen, share);
        builder->has_phase = true;
    }
}

static void take_span(void *context, uint32_t name, const struct observation *seen, double share,
                      bool is_innermost)
{
    struct builder *builder = context;
    builder->parts += is_innermost;
    struct part part = part_of_sample(builder, seen, share);
    name = name ? name : dictionary_add_string(&builder->profile->dictionary, NO_SPAN);
    add_to_row(builder, label_row(builder, name), &part, is_innermost, is_innermost);
}

// The rows so far have only the spans that frameworks named.
static void add_timed_spans(struct builder *builder)
{
    struct ranking *ranking = builder->ranking;
    __typeof__(ranking->rows) named = {
        duplicate(ranking->rows.items, ranking->rows.count * sizeof *named.items),
        ranking->rows.count, ranking->rows.count};
    array_each(row, &ranking->rows)
        *row = (struct ranked){.name = row->name};
    task_stats_list groups = {0};
    ranking->has_durations = ranking->has_totals =
        spans_read_all(builder->profile, (struct span_sink){builder, take_span}, &groups);
    for (size_t i = 0; !ranking->has_durations && i < named.count; i++)
        ranking->rows.items[i] = named.items[i];
    array_each(group, &groups)
        label_row(builder, group->group)->tasks = *group;
    array_fini(&groups);
    array_fini(&named);
}
static void add_task_stats(struct builder *builder)
{
    task_stats_list groups = {0};
    task_stats_collect(builder->profile, RUN_USAGE, true, &groups);
    array_each(group, &groups)
        label_row(builder, group->group)->tasks = *group;
    array_fini(&groups);
}

static int by_amounts(const void *a, const void *b)
{
    const struct ranked *first = a, *second = b;
    int order = 0;
    for (size_t i = 0; !order && i < COUNT_OF(first->order); i++)
        order = COMPARE(second->order[i], first->order[i]);
    order = order ? order : strcmp(first->name, second->name);
    order = order || !first->file || !second->file ? order : strcmp(first->file, second->file);
    return order ? order : COMPARE(first->line, second->line);
}

// A function that never counts is noise. A thread, process, node or task that never does is news.
static void sort_rows(struct ranking *ranking)
{
    for (size_t i = ranking->rows.count; i-- > 0;) {
        struct ranked *row = &ranking->rows.items[i];
        const double order[] = {row->self[ranking->metric], row->total[ranking->metric],
                                row->self[METRIC_TIME], row->total[METRIC_TIME]};
        memcpy(row->order, order, sizeof order);
        if (row->total[ranking->metric] == 0 && ranking->by <= RANK_LINE)
            array_remove(&ranking->rows, i);
    }
    array_sort(&ranking->rows, by_amounts);
}

void ranking_init(struct ranking *ranking, struct profile *profile, struct ranking_options options)
{
    enum rank_by by = options.by;
    bool is_of_tasks = by == RANK_TASK || by == RANK_KEY;
    *ranking = (struct ranking){by, .metric = options.metric};
    if (by >= RANK_OPERATOR) {
        profile_load_totals(profile);
        trace_ranking_fill(ranking, profile);
        sort_rows(ranking);
        return;
    }

    struct builder builder = {ranking, profile,
                              by <= RANK_LINE ? BY_STACK : BY_TASK_GROUP + (by - RANK_TASK),
                              .shows_plumbing = options.shows_plumbing};
    // The kernel's clocks know nothing of tasks or stacks.
    ranking->has_starvation = !(label_fields(builder.label) & ~fields_recorded(FACTS_USAGE)) &&
                              !profile->selection.task && !profile->selection.conditions.count;
    ranking->has_cpu = ranking->has_starvation || is_of_tasks;
    ranking->has_totals = by <= RANK_LINE;
    ranking->has_durations = by == RANK_TASK;
    ranking->label_key = builder.label == BY_PROCESS_LABEL ? profile->label_key : NULL;
    if (builder.label == BY_PHASE)
        profile_learn_phases(profile);
    struct aggregate answer;
    profile_load_totals(profile);
    query_run(profile,
              &(struct query){FACTS_SAMPLES, .by = {builder.label, BY_STATE},
                              metric_fields() | FIELD(GPU_KIB) | (is_of_tasks ? FIELD(CPU_NS) : 0)},
              &answer);
    add_answer(&builder, &answer, options.states);
    if (ranking->has_starvation)
        add_usage(&builder);
    if (by == RANK_TASK)
        add_task_stats(&builder);
    if (by == RANK_SPAN)
        add_timed_spans(&builder);
    if (builder.label == BY_PHASE)
        spans_read_all(profile, (struct span_sink){&builder, take_span_as_phase}, NULL);
    sort_rows(ranking);
    aggregate_fini(&answer);
    intern_fini(&builder.keys);
    array_fini(&builder.last_part);
    buffer_fini(&builder.text);
}

void ranking_fini(struct ranking *ranking)
{
    array_fini(&ranking->rows);
    arena_fini(&ranking->texts);
}
