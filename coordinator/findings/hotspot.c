// Where the job's time goes. That is a note, unless it goes to one slow spot deep in a library.
#include "findings/focus.h"

#define MIN_SHARE 0.35
#define SHARE_OF_A_SLOW_PATH 0.6
#define DEPTH_OF_A_SLOW_PATH 3
#define SHARE_OF_ONE_CALL 0.7 // on one line, which then probably calls compiled code
#define FUNCTIONS_LISTED 3
#define MIN_TICKS_OF_A_TASK 3 // shorter ones are not all counted

static double sum_elapsed(const struct analysis *analysis)
{
    double elapsed = 0;
    array_each(tally, &analysis->stats->tallies)
        elapsed += code_site_is_start_up(site_of(analysis, tally)) ? 0 : tally->elapsed;
    return elapsed;
}

static bool is_one_call(const struct focus *focus)
{
    return focus->line_elapsed >= SHARE_OF_ONE_CALL * focus->elapsed;
}

// A library's real work is spread over many functions, or done in compiled code.
static bool is_a_slow_path(const struct analysis *analysis, const struct place *place,
                           const struct focus *focus)
{
    return focus->is_in_a_package && !focus->is_native && focus->depth >= DEPTH_OF_A_SLOW_PATH &&
           !is_one_call(focus) && focus->elapsed >= SHARE_OF_A_SLOW_PATH * analysis->job_seconds &&
           focus->own_elapsed >= focus->elapsed / 2 && place_main_state(place) == STATE_PYTHON;
}

static const char *say_state(struct analysis *analysis, const struct place *place)
{
    enum state state = place_main_state(place);
    if (state == STATE_IO && place->top.site.runs_a_loop)
        return ", mostly with its event loop idle";
    return state == STATE_PYTHON   ? ""
           : state == STATE_NATIVE ? ", mostly in native code"
           : state == STATE_SLEEP
               ? ", mostly asleep"
               : say(analysis, ", mostly waiting for %s", say_wait(analysis, place->top.site));
}

static const char *say_cost_per_task(struct analysis *analysis, const struct place *place)
{
    array_each(group, &analysis->stats->groups)
        if (group->group == place->top.group && group->count > 1 &&
            seconds_from_ns(group->median_ns) >= MIN_TICKS_OF_A_TASK * analysis->tick_seconds)
            return say(analysis, ", or %s per task over %zu",
                       say_seconds(analysis, place->seconds / (double)group->count), group->count);
    return "";
}

static const char *advise(const struct place *place, const struct focus *focus)
{
    switch (place_main_state(place)) {
    case STATE_PYTHON:
    case STATE_NATIVE:
        if (!focus->is_native &&
            (place_main_state(place) == STATE_NATIVE || (focus->function && is_one_call(focus))))
            return "record with --native to see inside the compiled code that it calls";
        return focus->function ? "if that is more than the work should take, call it less often, "
                                 "or try the library's latest release"
                               : "if that is more than the work should take, speed it up first";
    case STATE_SLEEP:
        return "shorten the wait, or wait for the event itself";
    case STATE_LOCK:
        return "record with --native to see what runs meanwhile";
    default:
        return "fetch ahead, cache it, or do more at once";
    }
}

static void report(struct analysis *analysis, const struct place *place)
{
    struct focus focus = focus_find(analysis, place);
    bool is_slow = is_a_slow_path(analysis, place, &focus);
    struct finding *finding = is_slow ? finding_add_problem(analysis, "hotspot", focus.elapsed)
                                      : finding_add(analysis, "hotspot", GRAVITY_NOTE);
    finding->rank_seconds = is_slow ? 0 : place->top.amount;
    finding->as_a_symptom = "";
    const char *inside = finding_set_place(analysis, finding, place);
    finding->message = say(analysis, "%s takes %s%s%s%s%s", say_place_and_caller(analysis, place),
                           say_share(analysis, place->top.amount),
                           place->is_a_function ? " with the rest of its function" : "",
                           say_cost_per_task(analysis, place), say_state(analysis, place), inside);
    finding_advise(
        analysis, finding,
        is_slow ? "try the library's latest release, and look for that function in its bug tracker"
                : advise(place, &focus));
}

static bool has_no_problem(const struct analysis *analysis)
{
    array_each(finding, &analysis->findings->list)
        if (finding_is_a_problem(*finding))
            return false;
    return true;
}

static void give_overview(struct analysis *analysis, double elapsed)
{
    struct line_sums sums = {0};
    struct map first_sites = {0}; // by function, plus 1
    array_each(tally, &analysis->stats->tallies) {
        struct code_site site = site_of(analysis, tally);
        if (!map_get(&first_sites, site.function))
            map_put(&first_sites, site.function, tally->site + 1);
        if (!code_site_is_start_up(site))
            line_sums_add(&sums, (struct line_part){map_get(&first_sites, site.function) - 1,
                                                    .amount = tally->elapsed});
    }
    struct top_line tops[FUNCTIONS_LISTED];
    const char *list = "";
    for (size_t i = 0, count = line_sums_rank(&sums, analysis->sites, COUNT_OF(tops), tops);
         i < count; i++)
        list = say(analysis, "%s%s%s %.0f%%", list, i ? ", " : "",
                   say_line(analysis, (struct code_site){.frame = tops[i].site.function}),
                   100 * tops[i].amount / elapsed);
    struct finding *finding = finding_add(analysis, "overview", GRAVITY_NOTE);
    finding->rank_seconds = elapsed;
    finding->message = say(analysis, "no one function takes much of the job's %s of work: %s",
                           say_seconds(analysis, elapsed), list);
    finding_add_figure(finding, "elapsed_seconds", elapsed);
    map_fini(&first_sites);
    line_sums_fini(&sums);
}

void find_hotspot(struct analysis *analysis)
{
    struct place place = place_find(analysis, NULL);
    double elapsed = sum_elapsed(analysis);
    if (finding_of_kind(analysis, "row-wise") && place.top.site.activity == ACTIVITY_ROW_WISE)
        return;
    bool needs_a_note = is_enough(analysis, elapsed) && has_no_problem(analysis);
    if (place.top.amount >= MIN_SHARE * elapsed &&
        (needs_a_note || is_enough(analysis, place.seconds)))
        report(analysis, &place);
    else if (needs_a_note)
        give_overview(analysis, elapsed);
}
