// The samples say only that memory rose or fell between two looks at a thread. From that we guess
// which rises have been freed, and which lines made the rest.
#include "findings/retained_memory.h"

#include "findings/tally.h"
#include "query/scan.h"

#define MAX_READ_NS (30 * MINUTE)
#define MAX_CHANGES (1 << 21)
#define RISES_SEARCHED 8
#define SLACK 0.1
#define LINES_WEIGHED 8
#define MIN_SHARE_OF_A_LINE 0.5

struct change {
    int64_t time_ns, kib;
    uint32_t stack, group, task;
};

struct history {
    ARRAY(struct change) changes;
};

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct change *)a)->time_ns, ((const struct change *)b)->time_ns);
}

// One past the recent rises that add up to about `kib`, or else `count`.
static size_t find_end_of_match(const struct change rises[], size_t count, int64_t kib)
{
    size_t best = count;
    int64_t least_kib = (int64_t)(SLACK * (double)kib) + 1;
    for (size_t end = count; end > 0 && count - end < RISES_SEARCHED; end--) {
        int64_t sum_kib = 0;
        for (size_t i = end; i-- > 0 && end - i <= RISES_SEARCHED && sum_kib < kib;) {
            sum_kib += rises[i].kib;
            if (llabs(sum_kib - kib) < least_kib) {
                least_kib = llabs(sum_kib - kib);
                best = end;
            }
        }
    }
    return best;
}

// Temporaries die young, so a fall ends the latest rises, unless some others are just its size.
// Returns how many are left.
static size_t take_fall(struct change rises[], size_t count, int64_t kib)
{
    size_t end = find_end_of_match(rises, count, kib), kept = end;
    for (; kept && rises[kept - 1].kib <= kib; kept--)
        kib -= rises[kept - 1].kib;
    if (kept)
        rises[kept - 1].kib -= kib;
    while (end < count)
        rises[kept++] = rises[end++];
    return kept;
}

// Leaves only what is still held.
static void settle(struct history *history)
{
    struct change *rises = history->changes.items;
    size_t count = 0;
    array_sort(&history->changes, by_time);
    array_each(change, &history->changes) {
        // A large block is seen to go over several ticks.
        if (change->kib < 0 && change != array_last(&history->changes) && change[1].kib < 0)
            change[1].kib += change->kib;
        else if (change->kib < 0)
            count = take_fall(rises, count, -change->kib);
        else
            rises[count++] = *change;
    }
    history->changes.count = count;
}

static void add_change(void *context, const struct observation *seen)
{
    struct history *history = context;
    if (!seen->growth_kib)
        return;
    struct change change = {seen->time.end_ns, seen->growth_kib, seen->sample.stack,
                            tally_group(seen->group, seen->sample.task_source), seen->sample.task};
    array_push(&history->changes, change);
    if (history->changes.count % MAX_CHANGES == 0)
        settle(history);
}

struct retained retained_memory_sum(struct profile *profile, uint32_t process,
                                    struct time_range time, struct line_sums *sums)
{
    struct history history = {0};
    struct map by_task = {0};
    struct retained retained = {0};
    struct time_range read = {MAX(time.start_ns, time.end_ns - MAX_READ_NS), time.end_ns};
    double bytes_per_kib =
        KIB *
        (read.start_ns > time.start_ns ? time_range_seconds(time) / time_range_seconds(read) : 1);
    profile_scan(profile, &(struct scan){{read, ONLY_PROCESS(process)},
                                         .is_a_step = true,
                                         &history,
                                         .sample = add_change});
    settle(&history);
    array_each(rise, &history.changes) {
        uint32_t site = code_sites_find(&profile->sites, rise->stack);
        struct code_site found = code_sites_get(&profile->sites, site);
        bool is_start_up = found.activity == ACTIVITY_IMPORTING || found.phase == PHASE_COMPILE;
        retained.start_up_bytes += is_start_up ? (double)rise->kib * bytes_per_kib : 0;
        if (!rise->kib || is_start_up)
            continue;
        line_sums_add(sums,
                      (struct line_part){site, rise->group, (double)rise->kib * bytes_per_kib});
        if (rise->group == EMPTY_STRING)
            continue;
        map_put(&by_task, rise->task, map_get(&by_task, rise->task) + rise->kib);
        retained.task_kib = MAX(retained.task_kib, (int64_t)map_get(&by_task, rise->task));
    }
    map_fini(&by_task);
    array_fini(&history.changes);
    return retained;
}

struct top_line retained_memory_top(const struct line_sums *sums, struct analysis *analysis)
{
    struct top_line tops[LINES_WEIGHED] = {0};
    size_t count = line_sums_rank(sums, analysis->sites, COUNT_OF(tops), tops);
    double in_lines = 0;
    struct top_line best = {0};
    for (const struct top_line *top = tops; top < tops + count; top++) {
        if (top->site.frame == top->site.function)
            continue;
        best = best.amount > 0 ? best : *top;
        in_lines += top->amount;
    }
    // What was put on a function alone is taken to be like what was caught at a line.
    if (best.amount >= MIN_SHARE_OF_A_LINE * in_lines && best.amount >= tops->amount / 3)
        return best;
    struct top_line top = tops[0];
    top.site.frame = top.site.function;
    return top;
}
