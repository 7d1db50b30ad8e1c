#include "query/steps.h"

#include "common/text.h"
#include "query/spans.h"

#include <string.h>

#define MAX_STEPS_IN_AN_EVENT 1000000

struct collector {
    struct steps *steps;
    struct steps by_spans;
};

static uint64_t key_of(uint32_t process, uint32_t tid)
{
    return (uint64_t)process << 32 | tid;
}

static struct rank_steps *find_or_add(struct steps *steps, const struct event *event)
{
    uint64_t key = key_of(event->process, event->tid);
    if (!map_get(&steps->by_thread, key)) {
        array_push(&steps->ranks, (struct rank_steps){event->process, .tid = event->tid});
        map_put(&steps->by_thread, key, steps->ranks.count);
    }
    return &steps->ranks.items[map_get(&steps->by_thread, key) - 1];
}

static struct step parse_step(const struct event *event)
{
    char *end;
    int64_t first = strtoll(event->name + strcspn(event->name, " "), &end, 10);
    int64_t last = *end == '-' ? strtoll(end + 1, NULL, 10) : first;
    first = CLAMP(first, 0, UINT32_MAX);
    return (struct step){first,
                         CLAMP(last, first, first + MAX_STEPS_IN_AN_EVENT) - first + 1,
                         {event->start_ns, event->end_ns}};
}

static void take_event(void *context, const struct event *event)
{
    struct collector *collector = context;
    struct steps *steps = collector->steps;
    struct time_range range = profile_range(steps->profile),
                      time = {event->start_ns, event->end_ns};
    if (event->kind == WIRE__EVENT_KIND__COMPILATION) {
        uint32_t name = dictionary_add_string(&steps->profile->dictionary, event->name);
        array_push(&steps->compilations,
                   (struct compilation){event->process, name,
                                        hash_bytes(name, event->details, strlen(event->details)),
                                        time});
    }
    if (time.start_ns == range.start_ns || time.end_ns == range.end_ns)
        return;
    if (event->kind == WIRE__EVENT_KIND__STEP) {
        struct rank_steps *rank = find_or_add(steps, event);
        array_push(&rank->steps, parse_step(event));
    } else if (event->kind == WIRE__EVENT_KIND__SPAN && text_equal(event->name, "step")) {
        struct rank_steps *rank = find_or_add(&collector->by_spans, event);
        array_push(&rank->steps, (struct step){rank->count++, 1, time});
    }
}

double step_seconds(const struct step *step)
{
    return time_range_seconds(step->time) / (double)step->count;
}

static int by_duration(const void *a, const void *b)
{
    return COMPARE(step_seconds(a), step_seconds(b));
}

double steps_quantile(const struct step *first, size_t count, double share)
{
    struct step *sorted = duplicate(first, count * sizeof *first), *at = sorted;
    array_sort_items(sorted, count, sizeof *sorted, by_duration);
    double left = 0;
    for (size_t i = 0; i < count; i++)
        left += share * (double)sorted[i].count;
    while (at + 1 < sorted + count && (left -= (double)at->count) > 0)
        at++;
    double seconds = count ? step_seconds(at) : 0;
    free(sorted);
    return seconds;
}

double steps_median_seconds(const struct steps *steps)
{
    ARRAY(struct step) all = {0};
    array_each(rank, &steps->ranks)
        array_each(step, &rank->steps)
            array_push(&all, *step);
    double seconds = all.count ? steps_quantile(all.items, all.count, 0.5) : 0;
    array_fini(&all);
    return seconds;
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct step *)a)->time.start_ns,
                   ((const struct step *)b)->time.start_ns);
}

static void sum_up(struct profile *profile, struct rank_steps *rank)
{
    const struct job_member *member =
        profile_find_member(profile, profile->processes.items[rank->process].row_id);
    rank->job = member ? member->job : NO_JOB;
    rank->rank = member ? member->rank : NULL;
    array_sort(&rank->steps, by_time);
    rank->count = 0;
    array_each(step, &rank->steps) {
        rank->count += step->count;
        rank->seconds += time_range_seconds(step->time);
        time_range_include(&rank->time, step->time);
    }
    rank->median_seconds = steps_quantile(rank->steps.items, rank->steps.count, 0.5);
    rank->p99_seconds = steps_quantile(rank->steps.items, rank->steps.count, 0.99);
}

static int by_job_and_rank(const void *a, const void *b)
{
    const struct rank_steps *first = a, *second = b;
    int order = COMPARE(first->job, second->job);
    order = order ? order
                  : strverscmp(first->rank ? first->rank : "", second->rank ? second->rank : "");
    return order ? order : COMPARE(first->time.start_ns, second->time.start_ns);
}

void steps_init(struct steps *steps, struct profile *profile)
{
    *steps = (struct steps){.profile = profile};
    struct collector collector = {.steps = steps};
    profile_scan(profile,
                 &(struct scan){.is_a_step = true, .context = &collector, .event = take_event});
    array_each(rank, &collector.by_spans.ranks) {
        if (!map_get(&steps->by_thread, key_of(rank->process, rank->tid))) {
            array_push(&steps->ranks, *rank);
            *rank = (struct rank_steps){0};
        }
    }
    steps_fini(&collector.by_spans);
    array_each(rank, &steps->ranks)
        sum_up(profile, rank);
    array_sort(&steps->ranks, by_job_and_rank);
    array_each(rank, &steps->ranks)
        map_put(&steps->by_thread, key_of(rank->process, rank->tid), rank - steps->ranks.items + 1);
}

void steps_fini(struct steps *steps)
{
    array_each(rank, &steps->ranks) {
        array_fini(&rank->steps);
        array_fini(&rank->parts);
        array_fini(&rank->spans);
    }
    array_fini(&steps->ranks);
    array_fini(&steps->compilations);
    map_fini(&steps->by_thread);
}

struct rank_steps *steps_find_rank(const struct steps *steps, uint32_t thread)
{
    const struct profile_thread *found = &steps->profile->threads.items[thread];
    uint64_t number = map_get(&steps->by_thread, key_of(found->process, found->tid));
    return number ? &steps->ranks.items[number - 1] : NULL;
}

bool rank_steps_number(const struct rank_steps *rank, struct time_range range, int64_t *first,
                       int64_t *last)
{
    bool has_any = false;
    array_each(step, &rank->steps) {
        if (time_range_overlaps(range, step->time)) {
            *first = has_any ? *first : step->number;
            *last = step->number + step->count - 1;
            has_any = true;
        }
    }
    return has_any;
}

// An all-reduce inside backward, or the end of an asynchronous one, is a lock in native code.
bool sample_waits_for_ranks(struct profile *profile, struct sample sample)
{
    struct stack_class class = stack_classes_find(&profile->sites.classes, sample.stack);
    bool is_in_a_native_lock =
        sample.state == STATE_LOCK && (class.phase == PHASE_BACKWARD ||
                                       (class.phase == PHASE_OTHER && class.own && !class.callee));
    return class.phase == PHASE_COLLECTIVE || is_in_a_native_lock ||
           text_equal(dictionary_string(&profile->dictionary, sample.wait), WAIT_FOR_GPU);
}

struct step_part step_part_of(struct profile *profile, const struct aggregate *answer, size_t row)
{
    const uint32_t *key = aggregate_key(answer, row) + 1;
    struct sample sample = {.stack = key[0], .state = key[1], .wait = key[2]};
    return (struct step_part){sample.stack, sample.state, sample_waits_for_ranks(profile, sample),
                              aggregate_seconds(answer, row, FIELD_WALL_NS)};
}

void steps_weigh(const struct steps *steps, struct filter filter, step_parts by_rank[])
{
    struct aggregate sums;
    query_run(steps->profile,
              &(struct query){
                  FACTS_SAMPLES, filter, {BY_THREAD, STEP_PART_LABELS}, .metrics = FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const struct rank_steps *rank = steps_find_rank(steps, *aggregate_key(&sums, row));
        if (rank)
            array_push(&by_rank[rank - steps->ranks.items],
                       step_part_of(steps->profile, &sums, row));
    }
    aggregate_fini(&sums);
}

void steps_load_phases(struct steps *steps)
{
    profile_learn_phases(steps->profile);
    step_parts *by_rank = allocate(steps->ranks.count + 1, sizeof *by_rank);
    array_each(rank, &steps->ranks) {
        steps_weigh(steps, (struct filter){rank->time, ONLY_PROCESS(rank->process)}, by_rank);
        step_parts_add(&rank->parts, &by_rank[rank - steps->ranks.items], 1);
        for (size_t i = 0; i < steps->ranks.count; i++)
            array_fini(&by_rank[i]);
        array_each(part, &rank->parts)
            rank->phase_seconds[code_sites_phase(&steps->profile->sites, part->stack)] +=
                part->seconds;
        rank->waiting_seconds = step_parts_sum(&rank->parts, true);
    }
    free(by_rank);
}

struct refiner {
    struct steps *steps;
    bool has_phase; // the part of a sample whose spans are being told
};

static void add_span(struct rank_steps *rank, uint32_t name, double seconds)
{
    array_each(span, &rank->spans) {
        if (span->name == name) {
            span->seconds += seconds;
            return;
        }
    }
    array_push(&rank->spans, (struct span_sum){name, seconds});
}

static void take_span(void *context, uint32_t name, const struct observation *seen, double share,
                      bool is_innermost)
{
    struct refiner *refiner = context;
    struct profile *profile = refiner->steps->profile;
    struct rank_steps *rank = steps_find_rank(refiner->steps, seen->thread);
    if (!rank || !name)
        return;
    double seconds = share * time_range_overlap_seconds(seen->time, rank->time);
    enum phase phase = phase_from_name(dictionary_string(&profile->dictionary, name));
    if (is_innermost)
        refiner->has_phase = code_sites_phase(&profile->sites, seen->sample.stack);
    if (phase && !refiner->has_phase) {
        rank->phase_seconds[phase] += seconds;
        rank->phase_seconds[PHASE_OTHER] = MAX(rank->phase_seconds[PHASE_OTHER] - seconds, 0);
        refiner->has_phase = true;
    }
    add_span(rank, name, seconds);
}

void steps_refine_phases(struct steps *steps)
{
    spans_read_all(steps->profile, (struct span_sink){&(struct refiner){.steps = steps}, take_span},
                   NULL);
}

void step_parts_add(step_parts *sum, const step_parts *parts, double factor)
{
    array_each(part, parts) {
        array_push(sum, *part);
        array_last(sum)->seconds *= factor;
    }
}

double step_parts_sum(const step_parts *parts, bool is_waiting)
{
    double seconds = 0;
    array_each(part, parts)
        seconds += part->is_waiting == is_waiting ? part->seconds : 0;
    return seconds;
}
