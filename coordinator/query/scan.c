#include "query/scan.h"

#include "facts/event_kinds.h"
#include "query/metrics.h"
#include "query/ray_events.h"
#include "query/selector.h"

#define SAMPLE_FIELDS                                                                    \
    (FIELD(THREAD_ROW) | FIELD(STACK) | FIELD(STATE) | FIELD(NAME) | FIELD(TASK_GROUP) | \
     FIELD(TASK_SOURCE) | FIELD(BEGINS_TASK) | FIELD(WALL_NS) | FIELD(CHANGE_KIB) |      \
     FIELD(GPU_NS) | FIELD(GPU_KIB))

struct scanner {
    const struct scan *scan;
    struct selector selector;
    number_list threads, tasks;
    ARRAY(bool) has_begun_task; // by a thread's row, in samples that were left out
};

int64_t observation_amount(const struct observation *seen, enum field metric)
{
    struct time_range whole = facts_time(seen->facts, seen->row);
    int64_t amount = seen->facts->columns[metric][seen->row];
    return whole.end_ns > whole.start_ns ? fact_share(amount, whole, seen->time) : amount;
}

static bool is_of_a_gpu(const struct facts *facts, size_t row)
{
    return FACT(facts, GPU_NS, row) || FACT(facts, GPU_KIB, row);
}

static void thin_samples(struct scanner *scanner, struct facts *facts)
{
    const struct scan *scan = scanner->scan;
    number_list *rows = &scanner->selector.rows;
    size_t kept = 0;
    int64_t next_ns = -1; // multiple of the resolution, from a sample's start
    array_each(row, rows) {
        struct time_range time = facts_time(facts, *row);
        if (time.start_ns > next_ns || time.start_ns <= next_ns - scan->resolution_ns)
            next_ns = time_round_up(time.start_ns, scan->resolution_ns);
        size_t thread = FACT(facts, THREAD_ROW, *row);
        array_extend_to(&scanner->has_begun_task, thread);
        bool *has_begun_task = &scanner->has_begun_task.items[thread];
        *has_begun_task |= FACT(facts, BEGINS_TASK, *row);
        if (is_of_a_gpu(facts, *row)) {
            rows->items[kept] = *row;
            kept += scan->gpu_sample != NULL;
        } else if (scan->sample && (!scan->resolution_ns || next_ns < time.end_ns ||
                                    (scan->keeps_amounts && FACT(facts, CHANGE_KIB, *row)))) {
            FACT(facts, BEGINS_TASK, *row) = *has_begun_task;
            *has_begun_task = false;
            rows->items[kept++] = *row;
        }
    }
    rows->count = kept;
}

static void play_samples(struct scanner *scanner, struct facts *facts, struct time_range range)
{
    const struct scan *scan = scanner->scan;
    const number_list *rows = &scanner->selector.rows;
    thin_samples(scanner, facts);
    array_reserve(&scanner->threads, rows->count + 1);
    array_reserve(&scanner->tasks, rows->count + 1);
    label_read(scanner->selector.profile, BY_THREAD, facts, rows, scanner->threads.items, 1);
    label_read(scanner->selector.profile, BY_TASK, facts, rows, scanner->tasks.items, 1);
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = rows->items[i];
        struct time_range time = facts_time(facts, row);
        struct observation seen = {
            scanner->threads.items[i],
            {FACT(facts, STACK, row), scanner->tasks.items[i], FACT(facts, STATE, row),
             .task_source = FACT(facts, TASK_SOURCE, row)},
            FACT(facts, TASK_GROUP, row),
            time_range_intersect(time, range),
            fact_share(FACT(facts, WALL_NS, row), time, range),
            fact_share(FACT(facts, CHANGE_KIB, row), time, range),
            FACT(facts, BEGINS_TASK, row),
            FACT(facts, GPU_NS, row),
            facts,
            row,
        };

        (is_of_a_gpu(facts, row) ? scan->gpu_sample : scan->sample)(scan->context, &seen);
    }
}

static void play_event(const struct scanner *scanner, const struct facts *facts, size_t row,
                       uint32_t process, struct time_range time)
{
    struct event event = {process,
                          FACT(facts, TID, row),
                          FACT(facts, EVENT_KIND, row),
                          facts->texts.items[FACT(facts, NAME, row)],
                          facts->texts.items[FACT(facts, DETAILS, row)],
                          time.start_ns,
                          .end_ns = time.end_ns};
    if (!event_kind(event.kind)->is_from_a_dashboard &&
        profile_selects_event(scanner->selector.profile, &event))
        scanner->scan->event(scanner->scan->context, &event);
}

static void play_other(struct scanner *scanner, const struct facts *facts, size_t row,
                       struct time_range range)
{
    const struct scan *scan = scanner->scan;
    struct profile *profile = scanner->selector.profile;
    struct time_range time = time_range_intersect(facts_time(facts, row), range);
    if (!time_range_meets_step(time, scan->resolution_ns))
        return;
    uint32_t process_row = FACT(facts, PROCESS_ROW, row),
             process = profile_meet_process(profile, process_row);
    if (facts->kind == FACTS_EVENTS)
        play_event(scanner, facts, row, process, time);
    else if (facts->kind == FACTS_MEMORY)
        scan->rss(scan->context, process, time,
                  (struct rss){FACT(facts, PRIVATE_KIB, row), FACT(facts, SHARED_KIB, row),
                               FACT(facts, LIMIT, row)});
    else if (time.end_ns > time.start_ns)
        scan->reading(scan->context,
                      &(struct reading){FACT(facts, GAUGE, row),
                                        dictionary_process(&profile->dictionary, process_row).node,
                                        process, FACT(facts, DEVICE, row), time.start_ns,
                                        time.end_ns, FACT(facts, VALUE, row),
                                        FACT(facts, LIMIT, row)});
}

static void take_facts(void *context, struct facts *facts, struct time_range range)
{
    struct scanner *scanner = context;
    selector_choose(&scanner->selector, facts, range);
    if (facts->kind == FACTS_SAMPLES)
        play_samples(scanner, facts, range);
    else
        array_each(row, &scanner->selector.rows)
            play_other(scanner, facts, *row, range);
}

void profile_scan(struct profile *profile, const struct scan *scan)
{
    struct scanner scanner = {.scan = scan};
    selector_init(&scanner.selector, profile, scan->filter);
    struct fact_request request = {
        .kinds = (scan->sample || scan->gpu_sample ? KIND_BIT(FACTS_SAMPLES) : 0) |
                 (scan->rss ? KIND_BIT(FACTS_MEMORY) : 0) |
                 (scan->reading ? KIND_BIT(FACTS_GAUGES) : 0) |
                 (scan->event ? KIND_BIT(FACTS_EVENTS) : 0),
        .fields = SAMPLE_FIELDS |
                  (scan->keeps_amounts ? metric_fields() | FIELD(SPAN) | FIELD(THREAD_ROLE) : 0) |
                  fields_recorded(FACTS_MEMORY) | fields_recorded(FACTS_GAUGES) |
                  fields_recorded(FACTS_EVENTS),
        .wants = WANTS_EACH_FACT,
        .resolution_ns = scan->keeps_amounts ? 0 : scan->resolution_ns,
        .context = &scanner,
        .take = take_facts,
        .progress = scan->is_a_step ? (struct progress){0} : profile->progress,
    };
    bool has_ended = selector_read(&scanner.selector, request) == READ_ENDED;
    if (!scan->is_a_step)
        profile->was_cut_short = has_ended;
    if (scan->event && !has_ended)
        ray_events_play(profile, scanner.selector.filter, scan->event, scan->context);
    selector_fini(&scanner.selector);
    array_fini(&scanner.threads);
    array_fini(&scanner.tasks);
    array_fini(&scanner.has_begun_task);
}
