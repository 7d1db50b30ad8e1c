// One thread that waits for requests one at a time, while the job does nothing else.
#include "findings/focus.h"

#define MIN_SHARE 0.4
#define MIN_CALLS 4
#define MAX_AT_ONCE 1.3  // in each process
#define SAVED_SHARE 0.85 // with about eight at once

static bool is_a_wait(const struct analysis *analysis, const struct tally *tally)
{
    (void)analysis;
    return tally->state == STATE_IO || tally->state == STATE_SLEEP;
}

// While there are any, in a process that has them.
static double count_at_once(struct analysis *analysis, const struct place *place)
{
    struct aggregate sums;
    struct intern processes = {0};
    ARRAY(struct time_range) spans = {0};
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .filter.states = BLOCKED_STATES,
                              .by = {BY_SITE, BY_PROCESS}, TIME_FIELDS | FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        if (!place_has(place, code_sites_get(analysis->sites, key[0])))
            continue;
        uint32_t index = intern_add(&processes, &key[1], sizeof key[1]);
        array_extend_to(&spans, index);
        time_range_include(&spans.items[index], aggregate_time(&sums, row));
    }
    double seconds = 0;
    array_each(span, &spans)
        seconds += time_range_seconds(*span);
    array_fini(&spans);
    intern_fini(&processes);
    aggregate_fini(&sums);
    return place->seconds / seconds;
}

// A client may be waiting for a server of the same job, and a task may be the one that is unlike
// the rest.
static bool is_explained(const struct analysis *analysis)
{
    static const char *const kinds[] = {"event-loop",  "lock",       "straggler",
                                        "gpu-starved", "slow-stage", "start-up"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (finding_of_kind(analysis, kinds[i]) &&
            finding_is_a_problem(finding_of_kind(analysis, kinds[i])))
            return true;
    return false;
}

static bool is_a_coroutine(const struct analysis *analysis, const struct tally *tally)
{
    return site_of(analysis, tally).is_on_an_event_loop;
}

// An idle loop's stack does not show what it awaits. But if one task is all that it is ever seen to
// run, that task awaits one thing at a time.
static bool runs_one_task(struct analysis *analysis)
{
    struct aggregate sums;
    struct map tasks = {0};
    double seconds = 0;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .filter.states = RUNNING_STATES,
                              .by = {BY_SITE, BY_TASK}, FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        if (code_sites_get(analysis->sites, key[0]).is_on_an_event_loop && key[1] != EMPTY_STRING) {
            map_put(&tasks, key[1], true);
            seconds += aggregate_seconds(&sums, row, FIELD_WALL_NS);
        }
    }
    bool does = tasks.count == 1 && seconds >= MIN_CALLS * analysis->tick_seconds;
    map_fini(&tasks);
    aggregate_fini(&sums);
    return does;
}

static void report_awaits(struct analysis *analysis, const struct place *idle)
{
    struct place place = place_find(analysis, is_a_coroutine);
    struct finding *finding =
        finding_add_problem(analysis, "serial-waits", SAVED_SHARE * idle->top.amount);
    finding_set_place(analysis, finding, idle);
    finding->message = say(
        analysis,
        "the event loop of %s is idle for %s, as its only task, seen in %s, awaits one at a time",
        say_line(analysis, idle->top.site), say_share(analysis, idle->top.amount),
        say_place_and_caller(analysis, &place));
    finding_advise(analysis, finding,
                   "await several at once, with asyncio.gather() or a TaskGroup");
}

void find_serial_waits(struct analysis *analysis)
{
    struct place place = place_find(analysis, is_a_wait);
    if (place.top.amount < MIN_SHARE * analysis->job_seconds ||
        !is_enough(analysis, place.seconds) || is_explained(analysis) ||
        count_at_once(analysis, &place) > MAX_AT_ONCE)
        return;
    if (place.top.site.runs_a_loop) {
        if (runs_one_task(analysis))
            report_awaits(analysis, &place);
        return;
    }
    // A sleep may be meant to set the pace.
    bool is_asleep = place_main_state(&place) == STATE_SLEEP;
    if (is_asleep && !place_recurs(analysis, &place))
        return;
    struct finding *finding =
        is_asleep ? finding_add(analysis, "serial-waits", GRAVITY_NOTE)
                  : finding_add_problem(analysis, "serial-waits", SAVED_SHARE * place.top.amount);
    finding->rank_seconds = is_asleep ? place.top.amount : 0;
    finding_set_place(analysis, finding, &place);
    finding->message =
        say(analysis, "%s waits for %s for %s, one at a time, with nothing else under way",
            say_place_and_caller(analysis, &place), say_wait(analysis, place.top.site),
            say_share(analysis, place.top.amount));
    finding->as_a_symptom = "";
    finding_advise(
        analysis, finding,
        "make several such calls at once, with threads or asyncio, or fewer and larger ones");
}
