#include "query/trace_ranking.h"

#include "common/text.h"
#include "query/traces.h"

#include <string.h>

// An operator's or a kernel's one run.
struct call {
    uint64_t thread; // its process's index and its tid
    struct time_range time;
    uint32_t row;
};

struct builder {
    struct ranking *ranking;
    struct profile *profile;
    struct intern names;
    ARRAY(struct call) calls;
};

// Each step has a number in its name.
static uint32_t find_row(struct builder *builder, const char *name)
{
    name = text_starts_with(name, "ProfilerStep#") ? "ProfilerStep" : name;
    uint32_t row = intern_add_text(&builder->names, name);
    if (row == builder->ranking->rows.count)
        array_push(&builder->ranking->rows,
                   (struct ranked){.name = arena_text(&builder->ranking->texts, name)});
    return row;
}

static uint32_t row_of_string(struct builder *builder, uint32_t string)
{
    return find_row(builder, dictionary_string(&builder->profile->dictionary, string));
}

static void add(struct builder *builder, uint32_t row, enum metric metric, int64_t own_ns,
                int64_t whole_ns)
{
    builder->ranking->rows.items[row].self[metric] += (double)own_ns;
    builder->ranking->rows.items[row].total[metric] += (double)whole_ns;
    builder->ranking->sums[metric] += (double)own_ns;
}

static int64_t length_of(const struct call *call)
{
    return call->time.end_ns - call->time.start_ns;
}

static void take_operator(void *context, const struct event *event)
{
    struct builder *builder = context;
    if (event->kind == WIRE__EVENT_KIND__OPERATOR)
        array_push(&builder->calls, (struct call){(uint64_t)event->process << 32 | event->tid,
                                                  {event->start_ns, event->end_ns},
                                                  find_row(builder, event->name)});
}

static int by_thread_and_start(const void *a, const void *b)
{
    const struct call *first = a, *second = b;
    int order = COMPARE(first->thread, second->thread);
    order = order ? order : COMPARE(first->time.start_ns, second->time.start_ns);
    return order ? order : COMPARE(second->time.end_ns, first->time.end_ns);
}

static int by_thread_and_time(const void *a, const void *b)
{
    const struct host_moment *first = a, *second = b;
    int order = COMPARE(first->process, second->process);
    order = order ? order : COMPARE(first->tid, second->tid);
    return order ? order : COMPARE(first->time_ns, second->time_ns);
}

typedef ARRAY(struct call) call_stack;

static void close_calls(call_stack *open, uint64_t thread, int64_t now_ns)
{
    while (open->count &&
           (array_last(open)->thread != thread || array_last(open)->time.end_ns <= now_ns))
        open->count--;
}

static bool is_open_before(const call_stack *open, size_t depth, uint32_t row)
{
    while (depth--)
        if (open->items[depth].row == row)
            return true;
    return false;
}

static void open_call(struct builder *builder, call_stack *open, struct call call)
{
    close_calls(open, call.thread, call.time.start_ns);
    if (open->count)
        add(builder, array_last(open)->row, METRIC_TIME,
            call.time.start_ns - MIN(call.time.end_ns, array_last(open)->time.end_ns), 0);
    add(builder, call.row, METRIC_TIME, length_of(&call),
        is_open_before(open, open->count, call.row) ? 0 : length_of(&call));
    if (open->count < MAX_STACK_DEPTH)
        array_push(open, call);
}

// A kernel's time is that of the innermost operator that launched it.
static void add_operators(struct builder *builder, struct traces *traces)
{
    profile_scan(builder->profile, &(struct scan){.context = builder, .event = take_operator});
    array_sort(&builder->calls, by_thread_and_start);
    array_sort(&traces->launches, by_thread_and_time);
    call_stack open = {0};
    size_t next = 0;
    array_each(launch, &traces->launches) {
        struct call moment = {(uint64_t)launch->process << 32 | launch->tid,
                              .time = {launch->time_ns, 0}};
        while (next < builder->calls.count &&
               by_thread_and_start(&builder->calls.items[next], &moment) <= 0)
            open_call(builder, &open, builder->calls.items[next++]);
        close_calls(&open, moment.thread, launch->time_ns);
        for (size_t i = 0; i < open.count; i++)
            add(builder, open.items[i].row, METRIC_GPU, i + 1 == open.count ? launch->amount_ns : 0,
                is_open_before(&open, i, open.items[i].row) ? 0 : launch->amount_ns);
        if (!open.count)
            add(builder, find_row(builder, "[no operator]"), METRIC_GPU, launch->amount_ns,
                launch->amount_ns);
    }
    while (next < builder->calls.count)
        open_call(builder, &open, builder->calls.items[next++]);
    array_fini(&open);
}

// The line, or else the operator, that launched the most of each.
static void name_launchers(struct builder *builder, struct traces *traces)
{
    struct profile *profile = builder->profile;
    struct map amounts = {0}, most = {0};
    struct buffer text = {0};
    traces_explain(profile, &traces->launches, NULL);
    array_each(launch, &traces->launches) {
        struct code_site site = code_sites_of_stack(&profile->sites, launch->stack);
        uint32_t row = row_of_string(builder, traces->work.items[launch->subject].name);
        uint64_t key =
            hash_mix(hash_mix(row, site.is_own), site.is_own ? site.frame : launch->operator_name);
        map_put(&amounts, key, map_get(&amounts, key) + launch->amount_ns + 1);
        if (map_get(&amounts, key) <= map_get(&most, row))
            continue;
        map_put(&most, row, map_get(&amounts, key));
        buffer_truncate(&text, 0);
        if (site.is_own)
            dictionary_describe_frame(&profile->dictionary, site.frame, &text);
        else
            buffer_append_text(&text,
                               dictionary_string(&profile->dictionary, launch->operator_name));
        const char **launcher = &builder->ranking->rows.items[row].launcher;
        if (!*launcher || !text_equal(*launcher, buffer_text(&text)))
            *launcher = arena_text(&builder->ranking->texts, buffer_text(&text));
    }
    map_fini(&amounts);
    map_fini(&most);
    buffer_fini(&text);
}

static void add_kernels(struct builder *builder, struct traces *traces)
{
    array_each(work, &traces->work) {
        if (!work->is_kernel)
            continue;
        struct call call = {.time = work->time, row_of_string(builder, work->name)};
        add(builder, call.row, METRIC_GPU, length_of(&call), length_of(&call));
        array_push(&builder->calls, call);
    }
    name_launchers(builder, traces);
}

static int by_row_and_length(const void *a, const void *b)
{
    int order = COMPARE(((const struct call *)a)->row, ((const struct call *)b)->row);
    return order ? order : COMPARE(length_of(a), length_of(b));
}

static void add_durations(struct builder *builder)
{
    array_sort(&builder->calls, by_row_and_length);
    array_each(call, &builder->calls) {
        struct task_stats *stats = &builder->ranking->rows.items[call->row].tasks;
        size_t count = ++stats->count;
        const struct call *first = call + 1 - count;
        stats->median_ns = length_of(&first[(count - 1) / 2]);
        stats->p99_ns = length_of(&first[(99 * count + 99) / 100 - 1]);
        stats->longest_ns = length_of(call);
    }
}

void trace_ranking_fill(struct ranking *ranking, struct profile *profile)
{
    struct builder builder = {ranking, .profile = profile};
    struct traces traces;
    traces_init(&traces, profile);
    (ranking->by == RANK_KERNEL ? add_kernels : add_operators)(&builder, &traces);
    add_durations(&builder);
    ranking->states = ALL_STATES;
    ranking->metric =
        ranking->by == RANK_KERNEL || traces.launches.count ? METRIC_GPU : METRIC_TIME;
    traces_fini(&traces);
    intern_fini(&builder.names);
    array_fini(&builder.calls);
}
