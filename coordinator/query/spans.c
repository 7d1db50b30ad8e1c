#include "query/spans.h"

struct timed_span {
    uint64_t thread; // its process's index and its tid
    struct time_range time;
    uint32_t name;
};

struct sweep {
    size_t next, end;                      // among the sorted spans
    ARRAY(const struct timed_span *) open; // the innermost last
};

struct collector {
    struct profile *profile;
    struct span_sink sink;
    ARRAY(struct timed_span) spans;
    struct map numbers; // of the sweeps, by thread, plus 1
    ARRAY(struct sweep) sweeps;
};

static void take_event(void *context, const struct event *event)
{
    struct collector *collector = context;
    if (event->kind == WIRE__EVENT_KIND__SPAN)
        array_push(&collector->spans,
                   (struct timed_span){
                       (uint64_t)event->process << 32 | event->tid,
                       {event->start_ns, event->end_ns},
                       dictionary_add_string(&collector->profile->dictionary, event->name)});
}

static int by_thread_and_start(const void *a, const void *b)
{
    const struct timed_span *first = a, *second = b;
    int order = COMPARE(first->thread, second->thread);
    order = order ? order : COMPARE(first->time.start_ns, second->time.start_ns);
    return order ? order : COMPARE(second->time.end_ns, first->time.end_ns);
}

// To the spans that are open at the moment.
static void advance(const struct collector *collector, struct sweep *sweep, int64_t now_ns)
{
    for (; sweep->next < sweep->end && collector->spans.items[sweep->next].time.start_ns <= now_ns;
         sweep->next++)
        array_push(&sweep->open, &collector->spans.items[sweep->next]);
    size_t kept = 0;
    array_each(span, &sweep->open)
        if ((*span)->time.end_ns > now_ns)
            sweep->open.items[kept++] = *span;
    sweep->open.count = kept;
}

static void take_part(const struct collector *collector, const struct sweep *sweep,
                      const struct observation *seen, double share)
{
    struct span_sink sink = collector->sink;
    uint32_t outermost = (uint32_t)FACT(seen->facts, SPAN, seen->row);
    for (size_t i = sweep->open.count; i-- > 0;)
        sink.take(sink.context, sweep->open.items[i]->name, seen, share,
                  i + 1 == sweep->open.count);
    if (outermost || !sweep->open.count)
        sink.take(sink.context, outermost, seen, share, !sweep->open.count);
}

static void take_sample(void *context, const struct observation *seen)
{
    struct collector *collector = context;
    const struct profile_thread *thread = &collector->profile->threads.items[seen->thread];
    uint64_t number = map_get(&collector->numbers, (uint64_t)thread->process << 32 | thread->tid);
    struct sweep none = {0}, *sweep = number ? &collector->sweeps.items[number - 1] : &none;
    int64_t now_ns = seen->time.start_ns, length_ns = seen->time.end_ns - now_ns;
    do {
        advance(collector, sweep, now_ns);
        int64_t until_ns = seen->time.end_ns;
        if (sweep->next < sweep->end)
            until_ns = MIN(until_ns, collector->spans.items[sweep->next].time.start_ns);
        array_each(span, &sweep->open)
            until_ns = MIN(until_ns, (*span)->time.end_ns);
        take_part(collector, sweep, seen,
                  length_ns ? (double)(until_ns - now_ns) / (double)length_ns : 1);
        now_ns = until_ns;
    } while (now_ns < seen->time.end_ns);
}

bool spans_read_all(struct profile *profile, struct span_sink sink, task_stats_list *groups)
{
    struct collector collector = {profile, .sink = sink};
    profile_scan(profile, &(struct scan){.context = &collector, .event = take_event});
    if (!collector.spans.count)
        return false;
    array_sort(&collector.spans, by_thread_and_start);
    struct task_runs runs = {.dictionary = &profile->dictionary};
    for (size_t i = 0; i < collector.spans.count; i++) {
        const struct timed_span *span = &collector.spans.items[i];
        if (!i || span[-1].thread != span->thread) {
            array_push(&collector.sweeps, (struct sweep){.next = i});
            map_put(&collector.numbers, span->thread, collector.sweeps.count);
        }
        array_last(&collector.sweeps)->end = i + 1;
        task_runs_add(&runs,
                      (struct task_run){profile->processes.items[span->thread >> 32].row_id,
                                        .group = span->name, TASK_SOURCE_RULE, .is_exact = true,
                                        .time = span->time},
                      "");
    }
    if (groups)
        task_stats_of_runs(profile, &runs, groups);
    profile_scan(profile, &(struct scan){
                              .keeps_amounts = true, .context = &collector, .sample = take_sample});
    task_runs_fini(&runs);
    array_each(sweep, &collector.sweeps)
        array_fini(&sweep->open);
    array_fini(&collector.sweeps);
    array_fini(&collector.spans);
    map_fini(&collector.numbers);
    return true;
}
