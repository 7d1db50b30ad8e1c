#include "query/traces.h"

#include "common/text.h"

#include <string.h>

struct collector {
    struct traces *traces;
    host_moments calls; // a subject is a correlation
};

static uint32_t number_in(const char *details, const char *key)
{
    int64_t number = text_number_after(details, key);
    return (uint32_t)CLAMP(number, 0, UINT32_MAX);
}

static void take_event(void *context, const struct event *event)
{
    struct collector *collector = context;
    struct traces *traces = collector->traces;
    if (event->kind == WIRE__EVENT_KIND__GPU_CALL)
        array_push(&collector->calls,
                   (struct host_moment){event->process, event->tid, event->start_ns,
                                        .subject = number_in(event->details, "correlation=")});
    if (event->kind == WIRE__EVENT_KIND__KERNEL || event->kind == WIRE__EVENT_KIND__GPU_COPY)
        array_push(&traces->work, (struct gpu_work){event->process,
                                                    number_in(event->details, "device="),
                                                    number_in(event->details, "correlation="),
                                                    dictionary_add_string(
                                                        &traces->profile->dictionary, event->name),
                                                    event->kind == WIRE__EVENT_KIND__KERNEL,
                                                    text_starts_with(event->name, "nccl") ||
                                                        text_starts_with(event->name, "rccl"),
                                                    {event->start_ns, event->end_ns}});
}

static int by_device_and_start(const void *a, const void *b)
{
    const struct gpu_work *first = a, *second = b;
    int order = COMPARE(first->process, second->process);
    order = order ? order : COMPARE(first->device, second->device);
    return order ? order : COMPARE(first->time.start_ns, second->time.start_ns);
}

static int by_subject(const void *a, const void *b)
{
    const struct host_moment *first = a, *second = b;
    int order = COMPARE(first->process, second->process);
    return order ? order : COMPARE(first->subject, second->subject);
}

void traces_init(struct traces *traces, struct profile *profile)
{
    *traces = (struct traces){.profile = profile};
    struct collector collector = {.traces = traces};
    profile_scan(profile,
                 &(struct scan){.is_a_step = true, .context = &collector, .event = take_event});
    array_sort(&traces->work, by_device_and_start);
    array_sort(&collector.calls, by_subject);
    array_each(work, &traces->work) {
        struct host_moment wanted = {work->process, .subject = work->correlation};
        const struct host_moment *call =
            work->is_kernel && collector.calls.count
                ? bsearch(&wanted, collector.calls.items, collector.calls.count, sizeof wanted,
                          by_subject)
                : NULL;
        if (call)
            array_push(&traces->launches,
                       (struct host_moment){call->process, call->tid, call->time_ns,
                                            work->time.end_ns - work->time.start_ns,
                                            .subject = work - traces->work.items});
    }
    array_fini(&collector.calls);
}

void traces_fini(struct traces *traces)
{
    array_fini(&traces->work);
    array_fini(&traces->launches);
}

struct explainer {
    struct profile *profile;
    host_moments *moments;
    struct facts *samples;
};

static int by_time(const void *a, const void *b)
{
    const struct host_moment *first = a, *second = b;
    int order = COMPARE(first->process, second->process);
    return order ? order : COMPARE(first->time_ns, second->time_ns);
}

// The process's moments within the range. Returns the first.
static struct host_moment *find_moments(const host_moments *moments, uint32_t process,
                                        struct time_range time, struct host_moment **end)
{
    struct host_moment wanted = {process, .time_ns = time.start_ns};
    size_t low = 0, high = moments->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_time(&moments->items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    wanted.time_ns = time.end_ns;
    while (high < moments->count && by_time(&moments->items[high], &wanted) < 0)
        high++;
    *end = moments->items + high;
    return moments->items + low;
}

// A stack of one frame, if the call is of the job's own code. Its line is the function's first.
static uint32_t parse_call(struct profile *profile, const char *name)
{
    struct dictionary *dictionary = &profile->dictionary;
    const char *end = strstr(name, "): "), *line = end ? memrchr(name, '(', end - name) : NULL;
    // PyTorch cuts the folders of sys.path from a file's name.
    if (!line || text_starts_with(name, "torch/") || *name == '<')
        return EMPTY_STACK;
    char *file = duplicate(name, line - name);
    struct frame frame = {dictionary_add_string(dictionary, end + strlen("): ")),
                          dictionary_add_string(dictionary, file),
                          strtoul(line + 1, NULL, 10) % NATIVE_LINE};
    free(file);
    uint32_t stack = dictionary_add_stack(
        dictionary, (struct stack){EMPTY_STACK, dictionary_add_frame(dictionary, frame)});
    return stack_classes_find(&profile->sites.classes, stack).origin == ORIGIN_USER ? stack
                                                                                    : EMPTY_STACK;
}

static void explain_by_event(void *context, const struct event *event)
{
    const struct explainer *explainer = context;
    bool is_python = event->kind == WIRE__EVENT_KIND__PYTHON_CALL;
    if (!is_python && event->kind != WIRE__EVENT_KIND__OPERATOR)
        return;
    int64_t length_ns = event->end_ns - event->start_ns;
    struct host_moment *end,
        *moment = find_moments(explainer->moments, event->process,
                               (struct time_range){event->start_ns, event->end_ns}, &end);
    uint32_t value = moment == end ? 0
                     : is_python
                         ? parse_call(explainer->profile, event->name)
                         : dictionary_add_string(&explainer->profile->dictionary, event->name);
    for (; value && moment < end; moment++) {
        int64_t *shortest_ns = is_python ? &moment->call_ns : &moment->operator_ns;
        if ((*shortest_ns && *shortest_ns < length_ns) ||
            (!is_python && moment->tid && moment->tid != event->tid))
            continue;
        *shortest_ns = length_ns;
        *(is_python ? &moment->stack : &moment->operator_name) = value;
    }
}

static void copy_sample(struct profile *profile, const struct observation *seen, int64_t time_ns,
                        struct facts *samples)
{
    struct fact fact = {0};
    each_field(field, seen->facts->fields & ~fields_that_are_metrics(seen->facts->fields))
        fact.at[field] = seen->facts->columns[field][seen->row];
    fact.at[FIELD_START] = fact.at[FIELD_END] = time_ns;
    fact.at[FIELD_NAME] = seen->sample.task ? (int64_t)samples->texts.count : 0;
    if (seen->sample.task)
        array_push(&samples->texts,
                   arena_text(&profile->texts,
                              dictionary_string(&profile->dictionary, seen->sample.task)));
    facts_push(samples, &fact);
}

// Backward launches come from a thread that runs no Python, while the one that called it waits.
static void explain_by_sample(void *context, const struct observation *seen)
{
    const struct explainer *explainer = context;
    struct profile *profile = explainer->profile;
    const struct profile_thread *thread = &profile->threads.items[seen->thread];
    struct code_site site = code_sites_of_stack(&profile->sites, seen->sample.stack);
    uint8_t least = site.phase ? 3
                    : !site.is_own
                        ? 0
                        : 1 + (thread->tid == profile->processes.items[thread->process].row.pid);
    uint32_t number = 0;
    int64_t next_copy_ns = 0; // a sample may last for long
    struct host_moment *end,
        *moment = find_moments(explainer->moments, thread->process, seen->time, &end);
    for (; moment < end; moment++) {
        uint8_t fitness = least && moment->tid == thread->tid ? 4 : least;
        if (fitness <= moment->fitness)
            continue;
        if (explainer->samples && moment->time_ns >= next_copy_ns) {
            copy_sample(profile, seen, moment->time_ns, explainer->samples);
            next_copy_ns = moment->time_ns + profile->run.nominal_period_ns;
            number = explainer->samples->count;
        }
        moment->fitness = fitness;
        moment->stack = seen->sample.stack;
        moment->sample = number;
    }
}

void traces_explain(struct profile *profile, host_moments *moments, struct facts *samples)
{
    struct time_range range = {0};
    array_sort(moments, by_time);
    array_each(moment, moments)
        time_range_include(&range, (struct time_range){moment->time_ns, moment->time_ns + 1});
    if (!moments->count)
        return;
    struct explainer explainer = {profile, moments, samples};
    profile_scan(profile, &(struct scan){
                              .is_a_step = true, .context = &explainer, .event = explain_by_event});
    profile_scan(profile, &(struct scan){{.range = range},
                                         .keeps_amounts = true,
                                         .is_a_step = true,
                                         .context = &explainer,
                                         .sample = explain_by_sample});
}

static void take_back_estimate(void *context, const struct observation *seen)
{
    struct profile *profile = context;
    struct facts *samples = &profile->traced_gpu_time;
    copy_sample(profile, seen, seen->time.start_ns, samples);
    FACT(samples, GPU_NS, samples->count - 1) = -seen->gpu_ns;
}

static void take_back_estimates(const struct traces *traces)
{
    struct time_range traced = {0};
    array_each(work, &traces->work) {
        time_range_include(&traced, work->time);
        if (work < array_last(&traces->work) && work[1].process == work->process &&
            work[1].time.start_ns < traced.end_ns + MAX_TRACE_PAUSE_NS)
            continue;
        profile_scan(traces->profile, &(struct scan){{traced, ONLY_PROCESS(work->process)},
                                                     .keeps_amounts = true,
                                                     .is_a_step = true,
                                                     .context = traces->profile,
                                                     .gpu_sample = take_back_estimate});
        traced = (struct time_range){0};
    }
}

// For a launch that the trace alone explains. Those with one stack share it.
static uint32_t make_up_sample(struct profile *profile, const struct host_moment *launch,
                               struct map *made)
{
    struct facts *samples = &profile->traced_gpu_time;
    uint32_t process = profile->processes.items[launch->process].row_id;
    uint64_t key = (uint64_t)process << 32 | launch->stack;
    if (!map_get(made, key)) {
        facts_push(samples,
                   &(struct fact){{
                       [FIELD_START] = launch->time_ns,
                       [FIELD_END] = launch->time_ns,
                       [FIELD_PROCESS_ROW] = process,
                       [FIELD_THREAD_ROW] = dictionary_add_thread(
                           &profile->dictionary, (struct thread_row){process, .tid = launch->tid}),
                       [FIELD_STACK] = launch->stack,
                       [FIELD_STATE] = STATE_NATIVE,
                       [FIELD_THREAD_ROLE] = THREAD_ROLE_ACTIVE,
                   }});
        map_put(made, key, samples->count);
    }
    return map_get(made, key);
}

struct facts *traces_gpu_time(struct profile *profile)
{
    struct facts *samples = &profile->traced_gpu_time;
    if (samples->fields)
        return samples;
    facts_reset(samples, FACTS_SAMPLES, fields_known(FACTS_SAMPLES));
    struct traces traces;
    struct map made = {0};
    // What is selected must not depend on where the selection cuts a trace.
    struct selection selection = profile->selection;
    profile->selection.from_ns = MAX(selection.from_ns - MAX_TRACE_PAUSE_NS, 0);
    profile->selection.to_ns = MIN(selection.to_ns, MAX_TIME_NS) + MAX_TRACE_PAUSE_NS;
    traces_init(&traces, profile);
    traces_explain(profile, &traces.launches, samples);
    array_each(launch, &traces.launches) {
        uint32_t number = launch->sample  ? launch->sample
                          : launch->stack ? make_up_sample(profile, launch, &made)
                                          : 0;
        if (number)
            FACT(samples, GPU_NS, number - 1) += launch->amount_ns;
    }
    take_back_estimates(&traces);
    profile->selection = selection;
    map_fini(&made);
    traces_fini(&traces);
    return samples;
}
