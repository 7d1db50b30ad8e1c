// Work that gets slower as the run goes on, as an algorithm does that is quadratic in what has been
// done so far. The rest of the loop is the clock: it costs the same in each round, so the less time
// it gets, the fewer rounds there are.
#include "findings/focus.h"

#include <math.h>

#define MIN_SHARE 0.4
#define SLICES 48
#define PARTS 3
#define MIN_FACTOR 2.2
#define MIN_STEP 1.2  // from one part to the next
#define MAX_FACTOR 30 // past this the job has gone on to other work
#define MIN_SIGMAS 3

// Parts end at 1/9, 4/9 and all of the time, so that a quadratic loop has as many rounds in each.
struct part {
    double slices, hot_seconds, other_seconds;
};

// From the first bucket in which the place is seen to the last.
static struct time_range find_life(const struct analysis *analysis, const struct place *place)
{
    const struct run_stats *stats = analysis->stats;
    struct time_range life = {0};
    for (size_t row = 0; row < stats->tallies.count; row++)
        for (int i = 0;
             i < BUCKETS && place_has(place, site_of(analysis, &stats->tallies.items[row])); i++)
            if (aggregate_get_at(&stats->by_bucket, row, i, FIELD_WALL_NS) > 0)
                time_range_include(&life, bucket_time(analysis, i));
    return time_range_intersect(life, stats->whole);
}

static struct part *part_at(struct part parts[PARTS], int64_t slice, int64_t count)
{
    return &parts[(size_t)(PARTS * sqrt(((double)slice + 0.5) / (double)count))];
}

static void measure(struct analysis *analysis, const struct place *place, const struct focus *focus,
                    struct time_range life, struct part parts[PARTS])
{
    struct time_grid grid = time_grid_cover(life, SLICES);
    // The first and the last slice also have other work.
    int64_t count = (life.end_ns - grid.origin_ns) / grid.step_ns - 2;
    for (int64_t i = 0; i < count; i++)
        part_at(parts, i, count)->slices++;
    struct aggregate sums;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES,
                              {.range = life, .states = RUNNING_STATES},
                              {TALLY_LABELS, BY_STACK},
                              FIELD(WALL_NS),
                              grid,
                              SLICES,
                              may_be_rough(grid)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct tally tally = tally_of(&sums, row);
        struct code_site site = site_of(analysis, &tally);
        if (tally.role > THREAD_ROLE_MAIN || !site.is_own || code_site_is_start_up(site) ||
            site.is_collecting || tally.group != place->top.group)
            continue;
        bool is_hot =
            place_has(place, site) &&
            (!focus->function ||
             focus_is_on_stack(analysis, focus, aggregate_key(&sums, row)[AFTER_TALLY_LABELS]));
        for (int64_t i = 0; i < count; i++) {
            struct part *part = part_at(parts, i, count);
            *(is_hot ? &part->hot_seconds : &part->other_seconds) +=
                aggregate_get_at(&sums, row, 1 + i, FIELD_WALL_NS) / SECOND;
        }
    }
    aggregate_fini(&sums);
}

// By how many standard deviations the earlier part has more than its share of the two counts.
static double count_sigmas(const struct part parts[PARTS], const double counts[PARTS],
                           size_t earlier)
{
    double share = parts[earlier].slices / (parts[earlier].slices + parts[PARTS - 1].slices),
           sum = counts[earlier] + counts[PARTS - 1];
    return (counts[earlier] - share * sum) / sqrt(MAX(sum * share * (1 - share), 1));
}

// By what the hot time for each count has grown, if that is steady and more than chance; or else 0.
static double find_factor(const struct part parts[PARTS], const double counts[PARTS])
{
    double costs[PARTS];
    for (size_t i = 0; i < PARTS; i++)
        costs[i] = parts[i].hot_seconds / MAX(counts[i], 0.5);
    double factor = costs[0] > 0 ? costs[2] / costs[0] : 0;
    return factor >= MIN_FACTOR && factor <= MAX_FACTOR && costs[1] >= MIN_STEP * costs[0] &&
                   costs[2] >= MIN_STEP * costs[1] &&
                   count_sigmas(parts, counts, 0) >= MIN_SIGMAS &&
                   count_sigmas(parts, counts, 1) >= 1
               ? factor
               : 0;
}

void find_slowing_work(struct analysis *analysis)
{
    struct place place = place_find(analysis, NULL);
    if (place.top.amount < MIN_SHARE * analysis->job_seconds ||
        !is_enough(analysis, place.seconds / PARTS) || place_main_state(&place) > STATE_NATIVE ||
        finding_of_kind(analysis, "straggler"))
        return;
    struct focus focus = focus_find(analysis, &place);
    struct time_range life = find_life(analysis, &place);
    struct part parts[PARTS] = {0};
    measure(analysis, &place, &focus, life, parts);
    double samples[PARTS];
    for (size_t i = 0; i < PARTS; i++)
        samples[i] = parts[i].other_seconds / analysis->tick_seconds;
    double factor = find_factor(parts, samples);
    if (factor <= 0)
        return;
    struct finding *finding =
        finding_add_problem(analysis, "slowing", focus.function ? focus.elapsed : place.top.amount);
    const char *inside = finding_set_place(analysis, finding, &place);
    finding->when = life;
    finding->message =
        say(analysis, "%s gets slower as the run goes on: it takes %s%s",
            say_place_and_caller(analysis, &place), say_share(analysis, place.top.amount), inside);
    finding->as_a_symptom = "it gets slower as the run goes on";
    finding_add_detail(analysis, finding,
                       say(analysis,
                           "against the rest of the work, it costs %.1f times as much towards the "
                           "end as at the start",
                           factor));
    finding_advise(analysis, finding,
                   "find what grows that it searches or copies each time, and index that, or build "
                   "it once at the end");
    finding_add_figure(finding, "factor", factor);
}
