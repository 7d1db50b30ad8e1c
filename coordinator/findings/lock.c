// Threads that take turns at one lock, and so work one at a time.
#include "findings/cores.h"
#include "findings/place.h"

#include "common/text.h"

#include <string.h>

#define MIN_SHARE 0.3

// A lock of Python's leaves no frame, and a pool of native threads is waited for in the same way.
// So it takes the line's text, or a method's name, to tell. A semaphore is meant to make threads
// wait.
static bool waits_for_a_lock(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = site_of(analysis, tally);
    if (tally->state != STATE_LOCK || !site.is_own)
        return false;
    const char *callee = dictionary_string(&analysis->profile->dictionary, site.callee),
               *line = text_of_line(analysis, site);
    if (*callee)
        return strstr(callee, "Lock") &&
               (text_ends_with(callee, "__enter__") || text_ends_with(callee, "acquire"));
    return text_starts_with(line, "with ") || strstr(line, ".acquire(");
}

// What the threads that wait there do otherwise. Returns how many they are.
static size_t find_other_work(struct analysis *analysis, struct code_site lock,
                              struct line_sums *work, double *running_seconds)
{
    struct aggregate sums;
    struct map waiters = {0};
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS, BY_THREAD}, FIELD(WALL_NS)},
              &sums);
    for (int knows_waiters = 0; knows_waiters <= 1; knows_waiters++) {
        for (size_t row = 0; row < sums.count; row++) {
            struct tally tally = tally_of(&sums, row);
            struct code_site site = site_of(analysis, &tally);
            uint32_t thread = aggregate_key(&sums, row)[AFTER_TALLY_LABELS];
            if (site.frame == lock.frame) {
                map_put(&waiters, thread, true);
            } else if (knows_waiters && map_get(&waiters, thread) && site.is_own &&
                       tally.state != STATE_LOCK && tally.state != STATE_GIL_WAIT) {
                line_sums_add(work, (struct line_part){tally.site, tally.group, tally.seconds});
                *running_seconds += state_is_running(tally.state) ? tally.seconds : 0;
            }
        }
    }
    size_t count = waiters.count;
    map_fini(&waiters);
    aggregate_fini(&sums);
    return count;
}

void find_lock_contention(struct analysis *analysis)
{
    struct line_sums waits = {0}, work = {0};
    array_each(tally, &analysis->stats->tallies)
        if (waits_for_a_lock(analysis, tally))
            line_sums_add(&waits, (struct line_part){tally->site, tally->group, tally->seconds});
    struct top_line wait = line_sums_top(&waits, analysis->sites);
    double running_seconds = 0;
    size_t threads =
        waits.sum >= MIN_SHARE * analysis->job_seconds && is_enough(analysis, wait.amount)
            ? find_other_work(analysis, wait.site, &work, &running_seconds)
            : 0;
    double share = waits.sum / (waits.sum + work.sum);
    struct top_line holder = line_sums_top(&work, analysis->sites);
    if (threads > 1 && share >= MIN_SHARE && holder.amount > 0) {
        double seconds = MIN(work.sum, analysis->job_seconds),
               least_seconds = MAX(seconds * (1 - share),
                                   running_seconds / MAX(cores_in_all(analysis).count, 1));
        struct finding *finding =
            finding_add_problem(analysis, "lock", MAX(seconds - least_seconds, 0));
        finding->rank_seconds = seconds * share;
        finding_set_line(analysis, finding, holder);
        finding->message = say(analysis,
                               "%zu threads contend for a lock in %s, and wait there for %.0f%% of "
                               "their time (%s); they spend the rest mostly in %s",
                               threads, say_line_and_task(analysis, wait), 100 * share,
                               say_seconds(analysis, waits.sum), say_line(analysis, holder.site));
        finding->as_a_symptom = "other threads wait for a lock meanwhile";
        finding_advise(
            analysis, finding,
            "move the slow work out of the lock, or give each thread or key a lock of its own");
        finding_add_figure(finding, "seconds", waits.sum);
        finding_add_figure(finding, "share", share);
        finding_add_lines(analysis, finding, &work, "seconds");
    }
    line_sums_fini(&waits);
    line_sums_fini(&work);
}
