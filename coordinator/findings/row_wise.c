// A table that is taken one row or cell at a time, where making each row costs more than the work
// on it.
#include "findings/focus.h"

#define MIN_SHARE 0.3
#define MIN_SURE_SHARE 0.08 // of a function's time, in calls that only ever serve one row
#define MIN_LIBRARY_SHARE 0.3
#define SAVED_SHARE 0.95

static bool is_row_wise(const struct analysis *analysis, const struct tally *tally)
{
    return site_of(analysis, tally).activity == ACTIVITY_ROW_WISE;
}

// In a worker, a library's loop may have none of the job's own frames above it.
static bool is_a_librarys(const struct analysis *analysis, const struct tally *tally)
{
    return !site_of(analysis, tally).is_own || site_of(analysis, tally).is_installed;
}

// The own function that has the loop, or else the one that a framework's loop calls.
static uint32_t find_loop(struct profile *profile, uint32_t stack)
{
    struct stack_classes *classes = &profile->sites.classes;
    uint32_t own = stack_classes_find(classes, stack).own, outer = own;
    while (outer && (stack_classes_find(classes, outer).activity == ACTIVITY_ROW_WISE ||
                     stack_classes_find(classes, outer).origin != ORIGIN_USER))
        outer =
            stack_classes_find(classes, dictionary_stack(&profile->dictionary, outer).parent).own;
    return code_sites_find(&profile->sites, outer ? outer : own);
}

void find_row_wise_work(struct analysis *analysis)
{
    struct profile *profile = analysis->profile;
    double sure = elapsed_where(analysis, is_row_wise);
    if (sure < MIN_SURE_SHARE * MIN_SHARE * analysis->job_seconds)
        return;
    struct line_sums loops = {0}, called = {0};
    array_each(each, run_stats_load_stacks(analysis->stats))
        if (is_row_wise(analysis, &each->tally) && !is_a_librarys(analysis, &each->tally))
            line_sums_add(&loops, (struct line_part){find_loop(profile, each->stack),
                                                     each->tally.group, each->tally.elapsed});
    struct place place = {.top = line_sums_top(&loops, analysis->sites), .is_a_function = true};
    double elapsed = 0, in_libraries = 0;
    array_each(each, &analysis->stats->stacks) {
        struct code_site site = site_of(analysis, &each->tally);
        bool is_in_the_loop =
            is_row_wise(analysis, &each->tally)
                ? is_a_librarys(analysis, &each->tally) ||
                      code_sites_get(analysis->sites, find_loop(profile, each->stack)).function ==
                          place.top.site.function
                : place_has(&place, site) && each->tally.state == STATE_PYTHON &&
                      site.activity == ACTIVITY_OTHER;
        if (!is_in_the_loop)
            continue;
        elapsed += each->tally.elapsed;
        place.seconds += each->tally.seconds;
        in_libraries +=
            site.callee || is_a_librarys(analysis, &each->tally) ? each->tally.elapsed : 0;
        if (!is_a_librarys(analysis, &each->tally) && site.function != place.top.site.function)
            line_sums_add(&called,
                          (struct line_part){each->tally.site, .amount = each->tally.elapsed});
    }
    struct top_line callee = line_sums_top(&called, analysis->sites);
    if (place.top.amount > 0 && elapsed >= MIN_SHARE * analysis->job_seconds &&
        sure >= MIN_SURE_SHARE * elapsed && in_libraries >= MIN_LIBRARY_SHARE * elapsed &&
        is_enough(analysis, place.seconds)) {
        struct finding *finding = finding_add_problem(analysis, "row-wise", SAVED_SHARE * elapsed);
        place.top.amount = elapsed;
        finding_set_place(analysis, finding, &place);
        finding->message = say(analysis,
                               "%s works row by row%s, which takes %s; %.0f%% of that is the "
                               "library's cost for each row, and not the job's own code",
                               say_place_and_caller(analysis, &place),
                               callee.amount > 0 ? say(analysis, ", calling %s for each",
                                                       say_line(analysis, callee.site))
                                                 : "",
                               say_share(analysis, elapsed), 100 * in_libraries / elapsed);
        finding->as_a_symptom = "it works row by row";
        finding_advise(analysis, finding, "vectorise it: compute on whole columns");
    }
    line_sums_fini(&loops);
    line_sums_fini(&called);
}
