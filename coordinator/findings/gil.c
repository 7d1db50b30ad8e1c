// The job's own threads waiting for the GIL. A framework's threads do so behind any busy task.
#include "findings/cores.h"
#include "findings/place.h"

#define MIN_SHARE 0.3
#define MIN_SAVED_SHARE 0.15
#define SUSPECTS_ASKED 16

static bool is_own_wait(const struct analysis *analysis, const struct tally *tally)
{
    return tally->state == STATE_GIL_WAIT && is_work(analysis, tally);
}

static double weigh_holder(const struct analysis *analysis, const struct tally *tally,
                           const void *context)
{
    (void)analysis, (void)context;
    return tally->state == STATE_PYTHON;
}

static double weigh_waiter(const struct analysis *analysis, const struct tally *tally,
                           const void *context)
{
    (void)context;
    return is_own_wait(analysis, tally);
}

struct contention {
    uint32_t process;
    double seconds;
    struct time_range when;
};

static int by_seconds(const void *a, const void *b)
{
    const struct contention *first = a, *second = b;
    int order = COMPARE(second->seconds, first->seconds);
    return order ? order : COMPARE(first->process, second->process);
}

static struct contention measure_own_waits(struct analysis *analysis, uint32_t process)
{
    struct contention own = {.process = process};
    struct aggregate waits;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES,
                              {ONLY_PROCESS(process), STATE_BIT(STATE_GIL_WAIT)},
                              {TALLY_LABELS},
                              .metrics = TIME_FIELDS | FIELD(WALL_NS)},
              &waits);
    for (size_t row = 0; row < waits.count; row++) {
        struct tally tally = tally_of(&waits, row);
        if (is_own_wait(analysis, &tally)) {
            own.seconds += tally.seconds;
            time_range_include(&own.when, aggregate_time(&waits, row));
        }
    }
    aggregate_fini(&waits);
    return own;
}

// Whose code waits takes a query for each process, so only those that wait most are asked.
static struct contention find_worst(struct analysis *analysis)
{
    ARRAY(struct contention) suspects = {0};
    struct aggregate waits;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .filter.states = STATE_BIT(STATE_GIL_WAIT),
                              .by = {BY_PROCESS}, FIELD(WALL_NS)},
              &waits);
    for (size_t row = 0; row < waits.count; row++)
        array_push(&suspects,
                   (struct contention){*aggregate_key(&waits, row),
                                       .seconds = aggregate_seconds(&waits, row, FIELD_WALL_NS)});
    aggregate_fini(&waits);
    array_sort(&suspects, by_seconds);
    struct contention worst = {0};
    for (size_t i = 0;
         i < MIN(suspects.count, SUSPECTS_ASKED) && suspects.items[i].seconds > worst.seconds;
         i++) {
        struct contention own = measure_own_waits(analysis, suspects.items[i].process);
        worst = !i || own.seconds > worst.seconds ? own : worst;
    }
    array_fini(&suspects);
    return worst;
}

// With processes, those that wait could run, on as many cores as are free. Until then they also
// hold up the rest.
static double estimate_saving(struct analysis *analysis, double waiting_seconds)
{
    struct cores cores = cores_in_all(analysis);
    double elapsed = 0, running_seconds = 0;
    array_each(tally, &analysis->stats->tallies) {
        if (tally->state < STATE_BLOCKED && is_work(analysis, tally) &&
            !code_site_is_start_up(site_of(analysis, tally))) {
            elapsed += tally->elapsed;
            running_seconds += tally->state == STATE_GIL_WAIT ? 0 : tally->seconds;
        }
    }
    double now = running_seconds / elapsed,
           free_cores = MAX(cores.count - MAX(cores.used_by_job, now), 0);
    return elapsed > 0 ? elapsed * (1 - now / (now + MIN(waiting_seconds / elapsed, free_cores)))
                       : 0;
}

void find_gil_contention(struct analysis *analysis)
{
    double seconds = seconds_where(analysis, is_own_wait);
    if (!is_enough(analysis, seconds) || seconds < MIN_SHARE * analysis->work_seconds)
        return;
    struct contention worst = find_worst(analysis);
    if (worst.seconds <= 0)
        return;
    uint32_t process = worst.process;
    double share = seconds / analysis->work_seconds;
    struct line_sums holders = {0}, waiters = {0};
    weigh_process(analysis, process, worst.when, (struct scale){.weigh = weigh_holder}, &holders);
    weigh_process(analysis, process, worst.when, (struct scale){.weigh = weigh_waiter}, &waiters);
    struct top_line holder = line_sums_top(&holders, analysis->sites);
    struct top_line waiter = line_sums_top(&waiters, analysis->sites);
    bool is_other = waiter.amount > 0 && waiter.site.frame != holder.site.frame;

    double saving_seconds = estimate_saving(analysis, seconds);
    bool has_free_cores = saving_seconds >= MIN_SAVED_SHARE * analysis->job_seconds;
    struct finding *finding = has_free_cores ? finding_add_problem(analysis, "gil", saving_seconds)
                                             : finding_add(analysis, "gil", GRAVITY_NOTE);
    finding->as_a_symptom = "other threads wait for the GIL meanwhile";
    if (!has_free_cores)
        finding_add_detail(analysis, finding, "the job's cores are full anyway");
    finding_advise(analysis, finding,
                   "use more processes with one thread each, or code that releases the GIL");
    finding_set_process(analysis, finding, process);
    finding_set_line(analysis, finding, holder);
    finding->when = worst.when;
    finding->message =
        say(analysis, "threads wait for the GIL for %.0f%% of the job's time (%s), most in %s%s%s",
            100 * share, say_seconds(analysis, seconds), say_process(analysis, process),
            holder.amount > 0 ? say(analysis, ", where %s holds it",
                                    say_place_and_caller(analysis, &(struct place){.top = holder}))
                              : "",
            is_other ? say(analysis, " while %s waits", say_line(analysis, waiter.site)) : "");
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    finding_add_lines(analysis, finding, &holders, "seconds");
    line_sums_fini(&holders);
    line_sums_fini(&waiters);
}
