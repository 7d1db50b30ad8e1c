// An event loop runs one thing at a time, so a call that does not yield holds up all its other
// work.
#include "findings/place.h"

#define MIN_SHARE 0.2
#define MIN_SECONDS_OF_A_COMPUTATION 0.1 // shorter ones are a server's ordinary work

// One line's hold on the loops of the processes that run it.
struct hold {
    double seconds, blocked_seconds, calls, process_seconds;
    struct top_line top;
};

// A script may compute in its only coroutine, so that counts only within a request. So does
// what an installed package does, which may keep a loop to itself.
static bool may_hold_a_loop(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = code_sites_get(analysis->sites, tally->site);
    return site.is_on_an_event_loop && (tally->group || !site.is_installed) &&
           (tally->state >= STATE_BLOCKED || (tally->group && state_is_running(tally->state)));
}

static void report(struct analysis *analysis, const struct hold *hold)
{
    double share = MIN(hold->seconds / hold->process_seconds, 1);
    bool is_blocked = hold->blocked_seconds > hold->seconds / 2;
    struct finding *finding = finding_add_problem(
        analysis, "event-loop", share * time_range_seconds(analysis->coverage->whole));
    finding_set_line(analysis, finding, hold->top);
    finding->as_a_symptom = "it holds up the event loop";
    finding->message = say(
        analysis,
        "%s holds up the event loop for %.0f%% of the time (%s), %s for about %s at a time, and "
        "all else on that loop waits",
        say_place_and_caller(analysis, &(struct place){.top = hold->top}), 100 * share,
        say_seconds(analysis, hold->seconds),
        is_blocked ? say(analysis, "blocked on %s", say_wait(analysis, hold->top.site))
                   : "computing",
        say_seconds(analysis, hold->seconds / MAX(hold->calls, 1)));
    finding_advise(analysis, finding,
                   is_blocked ? "await it, or call it through asyncio.to_thread()"
                              : "move it to another process");
    finding_add_figure(finding, "seconds", hold->seconds);
    finding_add_figure(finding, "share", share);
}

// The function that holds it longest, by its top line.
static struct hold find_worst_hold(struct analysis *analysis, const struct aggregate *sums)
{
    struct intern functions = {0}, pairs = {0};
    ARRAY(struct hold) holds = {0};
    for (size_t row = 0; row < sums->count; row++) {
        struct tally tally = tally_of(sums, row);
        struct code_site site = code_sites_get(analysis->sites, tally.site);
        if (!may_hold_a_loop(analysis, &tally))
            continue;
        uint32_t key[] = {intern_add(&functions, &site.function, sizeof site.function),
                          aggregate_key(sums, row)[AFTER_TALLY_LABELS]};
        array_extend_to(&holds, key[0]);
        struct hold *hold = &holds.items[key[0]];
        size_t known = intern_count(&pairs);
        if (intern_add(&pairs, key, sizeof key) == known)
            hold->process_seconds +=
                time_range_seconds(analysis->profile->processes.items[key[1]].seen);
        hold->seconds += tally.seconds;
        hold->blocked_seconds += tally.state >= STATE_BLOCKED ? tally.seconds : 0;
        hold->calls += aggregate_get(sums, row, FIELD_FUNCTION_ENTRIES);
        if (tally.seconds > hold->top.amount)
            hold->top =
                (struct top_line){.site = site, .group = tally.group, .amount = tally.seconds};
    }
    struct hold worst = {0};
    array_each(hold, &holds)
        if (hold->seconds > worst.seconds && hold->seconds >= MIN_SHARE * hold->process_seconds &&
            (hold->blocked_seconds > hold->seconds / 2 ||
             hold->seconds >= MIN_SECONDS_OF_A_COMPUTATION * hold->calls))
            worst = *hold;
    array_fini(&holds);
    intern_fini(&functions);
    intern_fini(&pairs);
    return worst;
}

void find_held_event_loop(struct analysis *analysis)
{
    if (!is_enough(analysis, seconds_where(analysis, may_hold_a_loop)))
        return;
    struct aggregate sums;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS, BY_PROCESS},
                              FIELD(WALL_NS) | FIELD(FUNCTION_ENTRIES)},
              &sums);
    struct hold worst = find_worst_hold(analysis, &sums);
    if (is_enough(analysis, worst.seconds))
        report(analysis, &worst);
    aggregate_fini(&sums);
}
