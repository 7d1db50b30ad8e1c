// A table that is taken one row or cell at a time, where making each row costs more than the work
// on it.
#include "findings/focus.h"

#define MIN_SHARE 0.25
#define MIN_SURE_SHARE 0.08 // of a function's time, in calls that only ever serve one row
#define MIN_LIBRARY_SHARE 0.3
#define LOOPS_JUDGED 3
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

static bool is_in_the_loop(struct analysis *analysis, const struct place *loop,
                           const struct stack_tally *each)
{
    struct code_site site = site_of(analysis, &each->tally);
    if (!is_row_wise(analysis, &each->tally))
        return place_has(loop, site) && each->tally.state == STATE_PYTHON &&
               site.activity == ACTIVITY_OTHER;
    return is_a_librarys(analysis, &each->tally)
               ? each->tally.group == loop->top.group
               : code_sites_get(analysis->sites, find_loop(analysis->profile, each->stack))
                         .function == loop->top.site.function;
}

static void judge(struct analysis *analysis, struct top_line line)
{
    struct place loop = {.top = {line.site, .group = line.group}, .is_a_function = true};
    struct line_sums called = {0};
    double sure = 0, in_libraries = 0;
    array_each(each, &analysis->stats->stacks) {
        if (!is_in_the_loop(analysis, &loop, each))
            continue;
        struct code_site site = site_of(analysis, &each->tally);
        loop.top.amount += each->tally.elapsed;
        loop.seconds += each->tally.seconds;
        sure += is_row_wise(analysis, &each->tally) ? each->tally.elapsed : 0;
        in_libraries +=
            site.callee || is_a_librarys(analysis, &each->tally) ? each->tally.elapsed : 0;
        if (!is_a_librarys(analysis, &each->tally) && site.function != line.site.function)
            line_sums_add(&called,
                          (struct line_part){each->tally.site, .amount = each->tally.elapsed});
    }
    struct top_line callee = line_sums_top(&called, analysis->sites);
    line_sums_fini(&called);
    double elapsed = loop.top.amount;
    if (elapsed < MIN_SHARE * analysis->job_seconds || sure < MIN_SURE_SHARE * elapsed ||
        in_libraries < MIN_LIBRARY_SHARE * elapsed || !is_enough(analysis, loop.seconds))
        return;
    struct finding *finding = finding_add_problem(analysis, "row-wise", SAVED_SHARE * elapsed);
    finding_set_place(analysis, finding, &loop);
    finding->message = say(
        analysis,
        "%s works row by row%s, which takes %s; %.0f%% of that is in libraries, for one row at a "
        "time",
        say_place_and_caller(analysis, &loop),
        callee.amount > 0 ? say(analysis, ", calling %s for each", say_line(analysis, callee.site))
                          : "",
        say_share(analysis, elapsed), 100 * in_libraries / elapsed);
    finding->as_a_symptom = "it works row by row";
    finding_advise(analysis, finding, "vectorise it: compute on whole columns");
}

void find_row_wise_work(struct analysis *analysis)
{
    if (elapsed_where(analysis, is_row_wise) < MIN_SURE_SHARE * MIN_SHARE * analysis->job_seconds)
        return;
    struct line_sums loops = {0};
    array_each(each, run_stats_load_stacks(analysis->stats))
        if (is_row_wise(analysis, &each->tally) && !is_a_librarys(analysis, &each->tally))
            line_sums_add(&loops, (struct line_part){find_loop(analysis->profile, each->stack),
                                                     each->tally.group, each->tally.elapsed});
    struct top_line tops[LOOPS_JUDGED];
    size_t count = line_sums_rank(&loops, analysis->sites, COUNT_OF(tops), tops);
    for (size_t i = 0; i < count; i++)
        if (!i || (tops[i].site.function != tops[i - 1].site.function &&
                   tops[i].site.function != tops->site.function))
            judge(analysis, tops[i]);
    line_sums_fini(&loops);
}
