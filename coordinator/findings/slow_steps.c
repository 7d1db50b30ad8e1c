#include "findings/slow_steps.h"

#define NEIGHBOURS 10 // on either side
#define FACTOR 1.5    // of their median
#define SPREADS 6     // of the distance between their quartiles
#define MIN_EXTRA_TICKS 4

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
}

void slow_step_explain(const struct steps *steps, struct slow_step *slow)
{
    size_t count = steps->ranks.count, worst = slow->rank - steps->ranks.items;
    step_parts *parts = allocate(count, sizeof *parts);
    double *extra_seconds = allocate(count, sizeof *extra_seconds);
    steps_weigh(steps, (struct filter){.range = slow->step.time}, parts);
    for (size_t i = 0; i < count; i++) {
        const struct rank_steps *rank = &steps->ranks.items[i];
        if (rank->job != slow->rank->job || !time_range_overlaps(rank->time, slow->step.time))
            continue;
        // A usual step is like the mean one, but shorter.
        double share = slow->usual_seconds * (double)slow->step.count / MAX(rank->seconds, 1e-9);
        extra_seconds[i] =
            step_parts_sum(&parts[i], false) - share * step_parts_sum(&rank->parts, false);
    }
    for (size_t i = 0; i < count; i++)
        worst = extra_seconds[i] > extra_seconds[worst] ? i : worst;
    for (size_t i = 0; i < count; i++)
        slow->ranks += extra_seconds[i] > extra_seconds[worst] / 2;

    const struct rank_steps *rank = &steps->ranks.items[worst];
    if (extra_seconds[worst] > slow_step_extra_seconds(slow) / 3) {
        step_parts_add(&parts[worst], &rank->parts,
                       -slow->usual_seconds * (double)slow->step.count / MAX(rank->seconds, 1e-9));
        slow->culprit = culprit_find(steps->profile, &parts[worst]);
        slow->rank = rank;
        struct time_range time = slow->step.time;
        double most = 0;
        array_each(step, &rank->steps) {
            slow->step = time_range_overlap_seconds(step->time, time) > most ? *step : slow->step;
            most = MAX(most, time_range_overlap_seconds(step->time, time));
        }
    }
    for (size_t i = 0; i < count; i++)
        array_fini(&parts[i]);
    free(parts);
    free(extra_seconds);
}
