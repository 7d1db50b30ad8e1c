// One thread that waits for requests one at a time, while the job does nothing else.
#include "findings/focus.h"

#define MIN_SHARE 0.4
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
    static const char *const kinds[] = {"event-loop", "lock", "straggler", "gpu-starved",
                                        "slow-stage"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (finding_of_kind(analysis, kinds[i]))
            return true;
    return false;
}

void find_serial_waits(struct analysis *analysis)
{
    struct place place = place_find(analysis, is_a_wait);
    if (place.top.amount < MIN_SHARE * analysis->job_seconds ||
        !is_enough(analysis, place.seconds) || is_explained(analysis) ||
        count_at_once(analysis, &place) > MAX_AT_ONCE)
        return;
    // A sleep may be meant to set the pace.
    bool is_asleep = place_main_state(&place) == STATE_SLEEP;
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
