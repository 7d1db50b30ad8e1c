#include "findings/slow_steps.h"

#define NEIGHBOURS 10 // on either side
#define FACTOR 1.5    // of their median
#define SPREADS 6     // of the distance between their quartiles
#define MIN_EXTRA_TICKS 4
#define MAX_CALM_NS (3 * SECOND) // or three usual steps

double slow_step_extra_seconds(const struct slow_step *slow)
{
    return time_range_seconds(slow->step.time) - slow->usual_seconds * (double)slow->step.count;
}

static void add_candidates(const struct rank_steps *rank, double tick_seconds, bool takes_all,
                           slow_steps *found)
{
    const struct step *all = rank->steps.items;
    double lowest_seconds = steps_quantile(all, rank->steps.count, 0.1);
    for (size_t i = !takes_all; i < rank->steps.count; i++) {
        struct slow_step slow = {rank, all[i], .usual_seconds = rank->median_seconds};
        if (takes_all) {
            if (step_seconds(&all[i]) >= rank->p99_seconds ||
                step_seconds(&all[i]) >= FACTOR * rank->median_seconds)
                array_push(found, slow);
            continue;
        }
        if (step_seconds(&all[i]) < FACTOR * lowest_seconds + MIN_EXTRA_TICKS * tick_seconds)
            continue;
        size_t first = i - MIN(i, NEIGHBOURS),
               count = MIN(i + NEIGHBOURS + 1, rank->steps.count) - first;
        slow.usual_seconds = steps_quantile(all + first, count, 0.5);
        double spread = 2 * (slow.usual_seconds - steps_quantile(all + first, count, 0.25));
        if (step_seconds(&all[i]) >= FACTOR * slow.usual_seconds &&
            slow_step_extra_seconds(&slow) >= MAX(SPREADS * spread, MIN_EXTRA_TICKS * tick_seconds))
            array_push(found, slow);
    }
}

static int by_job_and_time(const void *a, const void *b)
{
    const struct slow_step *first = a, *second = b;
    int order = COMPARE(first->rank->job, second->rank->job);
    return order ? order : COMPARE(first->step.time.start_ns, second->step.time.start_ns);
}

static bool is_same_stall(const struct slow_step *a, const struct slow_step *b)
{
    return a->rank->job == b->rank->job &&
           2 * time_range_overlap_seconds(a->step.time, b->step.time) >
               MIN(time_range_seconds(a->step.time), time_range_seconds(b->step.time));
}

// The longer of the gaps before and after it; or if there is none, all of its rank's steps.
static struct time_range find_calm(const slow_steps *all, const struct slow_step *slow)
{
    const struct rank_steps *rank = slow->rank;
    struct time_range time = slow->step.time,
                      before = {rank->steps.items->time.end_ns, time.start_ns},
                      after = {time.end_ns, rank->time.end_ns};
    if (slow > all->items && slow[-1].rank->job == rank->job)
        before.start_ns = MAX(before.start_ns, slow[-1].step.time.end_ns);
    if (slow < array_last(all) && slow[1].rank->job == rank->job)
        after.end_ns = MIN(after.end_ns, slow[1].step.time.start_ns);
    int64_t usual_ns = (int64_t)(slow->usual_seconds * SECOND),
            before_ns = before.end_ns - before.start_ns,
            length_ns =
                MIN(MAX(before_ns, after.end_ns - after.start_ns), MAX(MAX_CALM_NS, 3 * usual_ns));
    return 2 * length_ns <= usual_ns ? rank->time
           : before_ns >= length_ns  ? (struct time_range){time.start_ns - length_ns, time.start_ns}
                                     : (struct time_range){time.end_ns, time.end_ns + length_ns};
}

void slow_steps_find(const struct steps *steps, bool takes_all, slow_steps *found)
{
    array_each(rank, &steps->ranks)
        add_candidates(rank, seconds_from_ns(steps->profile->run.nominal_period_ns), takes_all,
                       found);
    array_sort(found, by_job_and_time);
    size_t kept = 0;
    array_each(slow, found) {
        struct slow_step *last = kept ? &found->items[kept - 1] : NULL;
        if (!last || !is_same_stall(last, slow))
            found->items[kept++] = *slow;
        else if (slow_step_extra_seconds(slow) > slow_step_extra_seconds(last))
            *last = *slow;
    }
    found->count = kept;
    array_each(slow, found)
        slow->calm = find_calm(found, slow);
}

static void blame(const struct steps *steps, struct slow_step *slow, const struct rank_steps *rank,
                  const step_parts *parts)
{
    slow->culprit = culprit_find(steps->profile, parts);
    slow->rank = rank;
    double most = 0;
    array_each(step, &rank->steps) {
        double overlap =
            step->count == 1 ? time_range_overlap_seconds(step->time, slow->step.time) : 0;
        slow->step.number = overlap > most ? step->number : slow->step.number;
        most = MAX(most, overlap);
    }
}

void slow_step_explain(const struct steps *steps, struct slow_step *slow, struct slow_step *hidden)
{
    size_t count = steps->ranks.count, worst = count, second = count;
    step_parts *parts = allocate(2 * count, sizeof *parts), *usual = parts + count;
    double *extra_seconds = allocate(count + 1, sizeof *extra_seconds);
    steps_weigh(steps, (struct filter){.range = slow->step.time}, parts);
    steps_weigh(steps, (struct filter){.range = slow->calm}, usual);
    double share =
        slow->usual_seconds * (double)slow->step.count / MAX(time_range_seconds(slow->calm), 1e-9);
    for (size_t i = 0; i < count; i++) {
        const struct rank_steps *rank = &steps->ranks.items[i];
        // Past its last step a rank does other things, and holds up nobody.
        double overlap = time_range_overlap_seconds(rank->time, slow->step.time);
        if (rank->job != slow->rank->job || overlap < time_range_seconds(slow->step.time) / 20)
            continue;
        step_parts_add(&parts[i], &usual[i], -share);
        extra_seconds[i] = MIN(step_parts_sum(&parts[i], false), overlap);
        second = extra_seconds[i] > extra_seconds[worst]    ? worst
                 : extra_seconds[i] > extra_seconds[second] ? i
                                                            : second;
        worst = extra_seconds[i] > extra_seconds[worst] ? i : worst;
    }
    for (size_t i = 0; i < count; i++)
        slow->ranks += extra_seconds[i] > extra_seconds[worst] / 2;
    if (hidden)
        *hidden = (struct slow_step){slow->rank, slow->step, slow->usual_seconds, .ranks = 1};
    if (extra_seconds[worst] > slow_step_extra_seconds(slow) / 3)
        blame(steps, slow, &steps->ranks.items[worst], &parts[worst]);
    if (hidden && slow->culprit.seconds > 0 &&
        extra_seconds[second] > MAX(slow->usual_seconds, extra_seconds[worst] / 10)) {
        blame(steps, hidden, &steps->ranks.items[second], &parts[second]);
        if (hidden->culprit.key == slow->culprit.key)
            hidden->culprit = (struct culprit){0};
        else if (slow->ranks == 2)
            slow->ranks = 1;
    }
    for (size_t i = 0; i < 2 * count; i++)
        array_fini(&parts[i]);
    free(parts);
    free(extra_seconds);
}
