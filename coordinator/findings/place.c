#include "findings/place.h"

#include "common/text.h"

#include <string.h>

#define SHARE_OF_A_LINE 0.6 // of its function's time
#define MIN_ROUNDS 4
#define MAX_PATH 3
#define SHARE_OF_A_CALLER 0.7

static bool counts(const struct analysis *analysis, const struct tally *tally,
                   tally_filter *is_chosen)
{
    struct code_site site = site_of(analysis, tally);
    return tally->elapsed > 0 && site.is_own && !code_site_is_start_up(site) &&
           (!is_chosen || is_chosen(analysis, tally));
}

bool place_has(const struct place *place, struct code_site site)
{
    return !code_site_is_start_up(site) &&
           (place->is_a_function ? site.function == place->top.site.function
                                 : site.frame == place->top.site.frame);
}

struct place place_of_function(struct analysis *analysis, tally_filter *is_chosen,
                               uint32_t function)
{
    struct line_sums lines = {0};
    array_each(tally, &analysis->stats->tallies)
        if (counts(analysis, tally, is_chosen) && site_of(analysis, tally).function == function)
            line_sums_add(&lines, (struct line_part){tally->site, tally->group, tally->elapsed});
    struct place place = {.top = line_sums_top(&lines, analysis->sites)};
    place.is_a_function = place.top.amount < SHARE_OF_A_LINE * lines.sum;
    place.top.amount = place.is_a_function ? lines.sum : place.top.amount;
    line_sums_fini(&lines);
    array_each(tally, &analysis->stats->tallies) {
        if (counts(analysis, tally, is_chosen) && place_has(&place, site_of(analysis, tally))) {
            place.seconds += tally->seconds;
            place.by_state[tally->state] += tally->elapsed;
        }
    }
    return place;
}

struct place place_find(struct analysis *analysis, tally_filter *is_chosen)
{
    struct map sums_us = {0};
    uint32_t best = 0;
    array_each(tally, &analysis->stats->tallies) {
        uint32_t function = site_of(analysis, tally).function;
        if (!counts(analysis, tally, is_chosen))
            continue;
        map_put(&sums_us, function,
                map_get(&sums_us, function) + (uint64_t)(tally->elapsed * 1e6) + 1);
        best = map_get(&sums_us, function) > map_get(&sums_us, best) ? function : best;
    }
    map_fini(&sums_us);
    return place_of_function(analysis, is_chosen, best);
}

// And not all in each worker's first.
static bool is_spread_over_runs(const struct analysis *analysis, const struct place *place)
{
    array_each(group, &analysis->stats->groups)
        if (group->group == place->top.group)
            return seconds_from_ns(group->median_ns) * (double)group->count >= place->seconds / 2;
    return false;
}

bool place_recurs(const struct analysis *analysis, const struct place *place)
{
    const struct run_stats *stats = analysis->stats;
    size_t runs = 0, workers = 0, buckets = 0, shared_buckets = 0;
    array_each(worker, &stats->workers) {
        runs += worker->group == place->top.group ? worker->count : 0;
        workers += worker->group == place->top.group;
    }
    for (int i = 0; i < BUCKETS; i++) {
        bool has[2] = {false, false};
        for (size_t row = 0; row < stats->tallies.count; row++) {
            const struct tally *tally = &stats->tallies.items[row];
            if (tally->elapsed > 0 && tally->group == place->top.group &&
                aggregate_get_at(&stats->by_bucket, row, i, FIELD_WALL_NS) > 0)
                has[place_has(place, site_of(analysis, tally))] = true;
        }
        buckets += has[true] || has[false];
        shared_buckets += has[true] && has[false];
    }
    bool has_many_runs =
        workers && runs >= MIN_ROUNDS * workers && place->top.amount >= analysis->job_seconds / 2;
    return shared_buckets >= MAX(MIN_ROUNDS, buckets / 3) ||
           (has_many_runs && is_spread_over_runs(analysis, place));
}

enum state place_main_state(const struct place *place)
{
    enum state most = STATE_PYTHON;
    for (enum state state = STATE_NATIVE; state < STATE_COUNT; state++)
        if (state != STATE_GIL_WAIT && place->by_state[state] > place->by_state[most])
            most = state;
    return most;
}

// Of a comprehension or a lambda, that of the function around it.
static const char *say_outer_name(struct analysis *analysis, uint32_t frame)
{
    const char *name = say_function(analysis, frame), *inner = strstr(name, ".<locals>.<");
    return inner ? say(analysis, "%.*s", (int)(inner - name), name) : name;
}

// The functions of a package through which one own function calls another, from the outermost.
static const char *say_path(struct analysis *analysis, uint32_t stack)
{
    struct profile *profile = analysis->profile;
    const char *names[MAX_PATH] = {0}, *text = NULL;
    uint32_t own = stack_classes_find(&profile->sites.classes, stack).own;
    for (; stack > own; stack = dictionary_stack(&profile->dictionary, stack).parent) {
        const char *name =
            say_outer_name(analysis, dictionary_stack(&profile->dictionary, stack).frame);
        if (stack_classes_find(&profile->sites.classes, stack).origin == ORIGIN_PACKAGE &&
            !strstr(name, "__") && *name != '<') {
            memmove(names + 1, names, (MAX_PATH - 1) * sizeof *names);
            names[0] = name;
        }
    }
    for (size_t i = 0; i < MAX_PATH && names[i]; i++)
        text = text ? say(analysis, "%s under %s", names[i], text) : names[i];
    return text;
}

// What mostly calls it, if that says anything; or null.
static const char *say_caller(struct analysis *analysis, const struct place *place)
{
    struct profile *profile = analysis->profile;
    struct line_sums callers = {0};
    uint32_t busiest = EMPTY_STACK;
    double most = 0;
    array_each(each, run_stats_load_stacks(analysis->stats)) {
        if (!place_has(place, site_of(analysis, &each->tally)))
            continue;
        uint32_t own = stack_classes_find(&profile->sites.classes, each->stack).own;
        uint32_t parent = dictionary_stack(&profile->dictionary, own).parent;
        line_sums_add(&callers, (struct line_part){code_sites_find(&profile->sites, parent),
                                                   .amount = each->tally.elapsed});
        busiest = each->tally.elapsed > most ? parent : busiest;
        most = MAX(most, each->tally.elapsed);
    }
    struct top_line top = line_sums_top(&callers, analysis->sites);
    bool is_main = top.amount >= SHARE_OF_A_CALLER * callers.sum;
    line_sums_fini(&callers);
    if (!is_main || !top.site.is_own || top.site.delegates ||
        (top.site.is_installed && !place->top.site.is_installed))
        return NULL;
    const char *path = say_path(analysis, busiest),
               *name = say_outer_name(analysis, top.site.frame);
    if (path)
        return path;
    return *name == '<' || text_equal(name, "main") ||
                   text_equal(name, say_outer_name(analysis, place->top.site.frame))
               ? NULL
               : name;
}

const char *say_place_and_caller(struct analysis *analysis, const struct place *place)
{
    const char *caller = say_caller(analysis, place), *line = say_line(analysis, place->top.site),
               *task = say_string(analysis, place->top.group);
    if (*task && !strstr(say_function(analysis, place->top.site.frame), task))
        line = say(analysis, "%s in task %s", line, task);
    return caller && !text_equal(caller, task) ? say(analysis, "%s under %s", line, caller) : line;
}

struct top_line place_busiest_line(struct analysis *analysis, tally_filter *is_chosen)
{
    struct line_sums lines = {0};
    array_each(tally, &analysis->stats->tallies)
        if (site_of(analysis, tally).is_own && is_chosen(analysis, tally))
            line_sums_add(&lines, (struct line_part){tally->site, .amount = tally->seconds});
    struct top_line top = line_sums_top(&lines, analysis->sites);
    line_sums_fini(&lines);
    return top;
}

static bool is_submitting(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = site_of(analysis, tally);
    return site.delegates && !site.is_serving && tally->role == THREAD_ROLE_MAIN &&
           !code_site_is_start_up(site);
}

const char *say_submitter(struct analysis *analysis, struct finding *finding)
{
    struct top_line top = place_busiest_line(analysis, is_submitting);
    finding_set_line(analysis, finding, top);
    return top.amount > 0 ? say(analysis, ", for work that %s submits or waits for",
                                say_line(analysis, top.site))
                          : "";
}
