// Steps that are slower than others: now and then, or from some step on.
#include "findings/training.h"

#include <math.h>

#define MAX_STEPS_EXPLAINED 96
#define MIN_SHARE_OF_STALLS 0.03
#define MIN_SHARE_OF_ONE_STALL 0.15
#define MIN_SECONDS_OF_STALLS 0.3
#define MIN_STEPS_ON_A_SIDE 8
#define MIN_SLOWDOWN 1.25
#define MIN_SLOWDOWN_IF_SPREAD 1.6

// Slow steps with one cause.
struct stall {
    ARRAY(const struct slow_step *) steps;
    const struct slow_step *worst;
    double seconds;
};

static int by_size(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

// In steps; 0 unless most of the gaps are alike.
static int64_t find_period(const struct stall *stall)
{
    ARRAY(int64_t) gaps = {0};
    for (size_t i = 1; i < stall->steps.count; i++)
        array_push(&gaps,
                   stall->steps.items[i]->step.number - stall->steps.items[i - 1]->step.number);
    array_sort(&gaps, by_size);
    int64_t median = gaps.count ? gaps.items[(gaps.count - 1) / 2] : 0;
    size_t alike = 0;
    array_each(gap, &gaps)
        alike += llabs(*gap - median) <= median / 10;
    bool is_regular = 3 * alike >= 2 * gaps.count;
    array_fini(&gaps);
    return is_regular && median > 1 ? median : 0;
}

static bool is_of_one_rank(const struct stall *stall)
{
    size_t count = 0;
    array_each(slow, &stall->steps)
        count += (*slow)->rank == stall->worst->rank && (*slow)->ranks == 1;
    return 3 * count > 2 * stall->steps.count;
}

static double mean_seconds(const struct stall *stall)
{
    double seconds = 0;
    array_each(slow, &stall->steps)
        seconds += (*slow)->culprit.seconds;
    return seconds / (double)stall->steps.count;
}

static const char *say_numbers(struct analysis *analysis, const struct stall *stall)
{
    const char *numbers = "";
    for (size_t i = 0; i < MIN(stall->steps.count, 5); i++)
        numbers = say(analysis, "%s%s%lld", numbers, i ? ", " : "",
                      (long long)stall->steps.items[i]->step.number);
    return say(analysis, "step%s %s%s", stall->steps.count > 1 ? "s" : "", numbers,
               stall->steps.count > 5 ? " and on" : "");
}

// `scale` makes up for the slow steps that were not explained.
static void report_stall(struct training *training, const struct stall *stall, double scale)
{
    struct analysis *analysis = training->analysis;
    const struct slow_step *worst = stall->worst;
    size_t count = stall->steps.count;
    int64_t period = find_period(stall);
    double seconds = stall->seconds * scale;
    // On a busy machine, the step's own work is now and then slow for no reason of its own.
    bool is_usual_work =
        !worst->culprit.is_collecting && worst->culprit.entry == worst->culprit.site.frame + 1 &&
        worst->culprit.phase >= PHASE_OPTIMIZER && worst->culprit.phase <= PHASE_DATA;
    double least_share = (is_usual_work ? count > 2 && period : count > 1) ? MIN_SHARE_OF_STALLS
                                                                           : MIN_SHARE_OF_ONE_STALL;
    const struct rank_steps *rank = is_of_one_rank(stall) ? worst->rank : NULL;
    struct finding *finding =
        seconds >= MAX(least_share * training->seconds, MIN_SECONDS_OF_STALLS)
            ? training_add_finding(training, "stall", rank, &worst->culprit, seconds)
            : NULL;
    if (!finding)
        return;
    finding->when = worst->step.time;
    finding_add_figure(finding, "count", round((double)count * scale));
    finding_add_figure(finding, "period_steps", (double)period);
    const char *times = count == 1 ? "once"
                                   : say(analysis, "%s%.0f times", scale > 1 ? "about " : "",
                                         (double)count * scale);
    finding->message = say(
        analysis, "%s stalls %s for %s %s (%s)%s",
        rank || training->steps.ranks.count == 1 ? say_rank(training, worst->rank)
        : worst->ranks > 1                       ? "every rank"
                                                 : "one rank or another",
        period ? say(analysis, "every %lld steps", (long long)period) : times,
        say_seconds(analysis, mean_seconds(stall)),
        say_cause(training, finding, &worst->culprit, worst->rank, worst->step.time),
        period ? say(analysis, "%s: %s", times, say_numbers(analysis, stall))
               : say_numbers(analysis, stall),
        training->steps.ranks.count > 1 && worst->ranks == 1 ? ", and the others wait for it" : "");
    finding_advise(analysis, finding, advise_on(&worst->culprit));
}

static int by_cost(const void *a, const void *b)
{
    return COMPARE(((const struct stall *)b)->seconds, ((const struct stall *)a)->seconds);
}

typedef ARRAY(struct stall) stall_list;

static void add_to_stalls(stall_list *stalls, struct intern *keys, const struct slow_step *slow,
                          double seconds)
{
    if (slow->culprit.seconds <= 0)
        return;
    uint64_t key = slow->culprit.is_collecting ? 0 : slow->culprit.key;
    uint32_t index = intern_add(keys, &key, sizeof key);
    array_extend_to(stalls, index);
    struct stall *stall = &stalls->items[index];
    if (!stall->worst || slow->culprit.seconds > stall->worst->culprit.seconds)
        stall->worst = slow;
    stall->seconds += seconds;
    array_push(&stall->steps, slow);
}

void find_stalls(struct training *training)
{
    slow_steps all = {0};
    struct intern keys = {0};
    stall_list stalls = {0};
    slow_steps_find(&training->steps, false, &all);
    // The latest ones in a row, since a period shows only among neighbours.
    size_t count = MIN(all.count, MAX_STEPS_EXPLAINED);
    struct slow_step *hidden = allocate(count + 1, sizeof *hidden);
    for (size_t i = 0; i < count; i++) {
        struct slow_step *slow = &all.items[all.count - count + i];
        slow_step_explain(&training->steps, slow, &hidden[i]);
        add_to_stalls(&stalls, &keys, slow,
                      MIN(slow_step_extra_seconds(slow), slow->culprit.total_seconds));
        add_to_stalls(&stalls, &keys, &hidden[i], 0);
    }
    array_sort(&stalls, by_cost);
    array_each(stall, &stalls) {
        report_stall(training, stall, (double)all.count / (double)count);
        array_fini(&stall->steps);
    }
    free(hidden);
    array_fini(&stalls);
    intern_fini(&keys);
    array_fini(&all);
}

// The index that best parts the steps into faster and then slower ones; or 0. It goes by their
// logarithms, cut off at both ends, so that a few stalls do not move it.
static size_t find_change(const struct rank_steps *rank)
{
    size_t count = rank->steps.count, best = 0;
    double low = steps_quantile(rank->steps.items, count, 0.1),
           high = steps_quantile(rank->steps.items, count, 0.9), best_score = 0;
    double sum = 0, sum_before = 0, before = 0;
    array_each(step, &rank->steps)
        sum += (double)step->count * log(CLAMP(step_seconds(step), low, high) + 1e-9);
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &rank->steps.items[i];
        double after = (double)rank->count - before;
        double score =
            MIN(before, after) < MIN_STEPS_ON_A_SIDE || i < 2
                ? 0
                : ((sum - sum_before) / after - sum_before / before) * sqrt(before * after);
        best = score > best_score ? i : best;
        best_score = MAX(score, best_score);
        sum_before += (double)step->count * log(CLAMP(step_seconds(step), low, high) + 1e-9);
        before += (double)step->count;
    }
    return best;
}

static double count_steps(const struct step *first, const struct step *end)
{
    double count = 0;
    for (; first < end; first++)
        count += (double)first->count;
    return count;
}

// What the rank that gained the most work does in the later steps beyond the earlier.
static struct slow_step explain_change(struct training *training, const struct rank_steps *rank,
                                       size_t change)
{
    const struct steps *steps = &training->steps;
    const struct step *all = rank->steps.items, *end = all + rank->steps.count;
    size_t count = steps->ranks.count, worst = 0;
    step_parts *before = allocate(2 * count, sizeof *before), *after = before + count;
    double *extra_seconds = allocate(count, sizeof *extra_seconds);
    struct slow_step slow = {.step = {all[change].number,
                                      (int64_t)count_steps(all + change, end),
                                      {all[change].time.start_ns, rank->time.end_ns}}};
    steps_weigh(steps, (struct filter){.range = {all->time.end_ns, slow.step.time.start_ns}},
                before);
    steps_weigh(steps, (struct filter){.range = slow.step.time}, after);
    for (size_t i = 0; i < count; i++) {
        step_parts_add(&after[i], &before[i],
                       -(double)slow.step.count / count_steps(all + 1, all + change));
        extra_seconds[i] = before[i].count ? step_parts_sum(&after[i], false) : 0;
        worst = extra_seconds[i] > extra_seconds[worst] ? i : worst;
    }
    slow.rank = &steps->ranks.items[worst];
    slow.culprit = culprit_find(steps->profile, &after[worst]);
    for (size_t i = 0; i < count; i++)
        slow.ranks += extra_seconds[i] > extra_seconds[worst] / 2;
    for (size_t i = 0; i < 2 * count; i++)
        array_fini(&before[i]);
    free(before);
    free(extra_seconds);
    return slow;
}

static bool is_gradual(const struct rank_steps *rank, size_t change)
{
    const struct step *all = rank->steps.items;
    size_t near = MAX(MIN(change, rank->steps.count - change) / 3, 1);
    double jump =
        steps_quantile(all + change, near, 0.5) - steps_quantile(all + change - near, near, 0.5);
    return 2 * jump < steps_quantile(all + rank->steps.count - near, near, 0.5) -
                          steps_quantile(all, near, 0.5);
}

void find_slowdown(struct training *training)
{
    struct analysis *analysis = training->analysis;
    const struct rank_steps *rank = training->steps.ranks.items;
    array_each(each, &training->steps.ranks)
        rank = each->count > rank->count ? each : rank;
    size_t change = find_change(rank);
    const struct step *all = rank->steps.items;
    double before = steps_quantile(all, change, 0.5),
           after = steps_quantile(all + change, rank->steps.count - change, 0.5),
           seconds = (after - before) * count_steps(all + change, all + rank->steps.count);
    if (!change || after < MIN_SLOWDOWN * before || !is_enough(analysis, seconds))
        return;
    struct slow_step slow = explain_change(training, rank, change);
    if (slow.culprit.total_seconds < seconds / 3)
        slow.culprit = (struct culprit){0};
    bool is_spread = slow.culprit.seconds < seconds / 2;
    const struct rank_steps *blamed =
        slow.ranks == 1 && slow.culprit.total_seconds ? slow.rank : NULL;
    struct finding *finding =
        !is_spread || after >= MIN_SLOWDOWN_IF_SPREAD * before
            ? training_add_finding(training, "slowdown", blamed, &slow.culprit, seconds)
            : NULL;
    if (!finding)
        return;
    finding->when = slow.step.time;
    finding_add_figure(finding, "step", (double)slow.step.number);
    finding_add_figure(finding, "before_seconds", before);
    finding_add_figure(finding, "after_seconds", after);
    const char *who = blamed ? say_rank(training, blamed) : "each rank";
    finding->message = say(
        analysis, "steps %s step %lld, from %s to %s: %s",
        is_gradual(rank, change) ? "grow ever slower, before and after" : "became slower at",
        (long long)slow.step.number, say_seconds(analysis, before), say_seconds(analysis, after),
        !is_spread                   ? say(analysis, "%s has since spent %s more of each %s", who,
                                           say_seconds(analysis, slow.culprit.seconds / (double)slow.step.count),
                                           say_cause(training, finding, &slow.culprit, blamed, slow.step.time))
        : slow.culprit.total_seconds ? say(analysis, "%s takes longer over the same work", who)
                                     : "every sampled rank waits longer for the others or its GPU");
    finding_advise(analysis, finding,
                   is_spread ? "check the nodes, the network and the size of the batches"
                             : "see what makes that line do more");
}
