// The samples say only that memory rose or fell between two looks at a thread. From that we guess
// which rises have been freed, and which lines made the rest.
#include "findings/retained_memory.h"

#include "findings/tally.h"
#include "query/scan.h"

#define MAX_READ_NS (30 * MINUTE)
#define MAX_CHANGES (1 << 21)
#define RISES_SEARCHED 8
#define SLACK 0.1
#define MAX_ALLOCATORS 32
#define ALLOCATOR_FACTOR 10

struct change {
    int64_t time_ns, kib;
    uint32_t stack, earlier_stack; // the thread's, then and before
    uint32_t group, task;
    bool is_running;
};

// A stack that was caught running as memory rose.
struct allocator {
    uint32_t stack;
    int64_t kib, count;
};

struct history {
    struct profile *profile;
    ARRAY(struct change) changes;
    ARRAY(uint32_t) last_stacks; // by thread
    ARRAY(struct allocator) allocators;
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
    array_extend_to(&history->last_stacks, seen->thread);
    uint32_t earlier_stack = history->last_stacks.items[seen->thread];
    history->last_stacks.items[seen->thread] = seen->sample.stack;
    if (!seen->growth_kib)
        return;
    struct change change = {seen->time.end_ns,
                            seen->growth_kib,
                            seen->sample.stack,
                            earlier_stack,
                            tally_group(seen->group, seen->sample.task_source),
                            seen->sample.task,
                            state_is_running(seen->sample.state)};
    array_push(&history->changes, change);
    if (history->changes.count % MAX_CHANGES == 0)
        settle(history);
}

static int by_amount(const void *a, const void *b)
{
    const struct allocator *first = a, *second = b;
    int order = COMPARE(second->kib, first->kib);
    return order ? order : COMPARE(first->stack, second->stack);
}

static void find_allocators(struct history *history)
{
    struct intern stacks = {0};
    array_each(rise, &history->changes) {
        if (!rise->is_running)
            continue;
        uint32_t index = intern_add(&stacks, &rise->stack, sizeof rise->stack);
        array_extend_to(&history->allocators, index);
        struct allocator *allocator = &history->allocators.items[index];
        *allocator =
            (struct allocator){rise->stack, allocator->kib + rise->kib, allocator->count + 1};
    }
    array_sort(&history->allocators, by_amount);
    history->allocators.count = MIN(history->allocators.count, MAX_ALLOCATORS);
    intern_fini(&stacks);
}

// By their lines in the function where they part; 0 if they do not part within one of the job's.
static int compare_in_source(struct profile *profile, uint32_t a, uint32_t b)
{
    const struct dictionary *dictionary = &profile->dictionary;
    uint32_t below_a = EMPTY_STACK, below_b = EMPTY_STACK;
    while (a != b) {
        if (a > b)
            a = dictionary_stack(dictionary, below_a = a).parent;
        else
            b = dictionary_stack(dictionary, below_b = b).parent;
    }
    if (!below_a || !below_b || stack_classes_find(&profile->sites.classes, below_a).own != below_a)
        return 0;
    struct frame first = dictionary_frame(dictionary, dictionary_stack(dictionary, below_a).frame);
    struct frame second = dictionary_frame(dictionary, dictionary_stack(dictionary, below_b).frame);
    return first.function == second.function ? COMPARE(first.line, second.line) : 0;
}

// Whether the thread may have passed through `stack` unseen on its way to the rise's.
static bool lies_on_the_way(struct profile *profile, uint32_t stack, const struct change *rise)
{
    int before = compare_in_source(profile, stack, rise->stack);
    bool is_after_earlier = compare_in_source(profile, rise->earlier_stack, stack) < 0;
    int direction = compare_in_source(profile, rise->earlier_stack, rise->stack);
    // A wait takes no memory, and the look before may have found it in the loop's last round.
    if (!rise->is_running || !before)
        return before;
    if (!direction)
        return before < 0 && !stack_classes_find(&profile->sites.classes, rise->earlier_stack).own;
    return direction < 0 ? before < 0 && is_after_earlier : before < 0 || is_after_earlier;
}

// A quick allocation is mostly seen from the line after it, and only now and then in the act.
static uint32_t find_allocating_stack(struct history *history, const struct change *rise,
                                      int64_t each_kib)
{
    array_each(allocator, &history->allocators)
        if (allocator->kib / allocator->count * ALLOCATOR_FACTOR >= each_kib &&
            lies_on_the_way(history->profile, allocator->stack, rise))
            return allocator->stack;
    return rise->stack;
}

int64_t retained_memory_sum(struct profile *profile, uint32_t process, struct time_range time,
                            struct line_sums *sums)
{
    struct history history = {.profile = profile};
    struct map by_task = {0};
    int64_t most_kib = 0;
    struct time_range read = {MAX(time.start_ns, time.end_ns - MAX_READ_NS), time.end_ns};
    double bytes_per_kib =
        KIB *
        (read.start_ns > time.start_ns ? time_range_seconds(time) / time_range_seconds(read) : 1);
    profile_scan(profile, &(struct scan){{read, ONLY_PROCESS(process)},
                                         .is_a_step = true,
                                         &history,
                                         .sample = add_change});
    settle(&history);
    find_allocators(&history);
    array_each(rise, &history.changes) {
        uint32_t site = code_sites_find(
            &profile->sites,
            find_allocating_stack(&history, rise, rise->is_running ? rise->kib : 0));
        if (!rise->kib || code_sites_get(&profile->sites, site).activity == ACTIVITY_IMPORTING)
            continue;
        line_sums_add(sums,
                      (struct line_part){site, rise->group, (double)rise->kib * bytes_per_kib});
        if (rise->group == EMPTY_STRING)
            continue;
        map_put(&by_task, rise->task, map_get(&by_task, rise->task) + rise->kib);
        most_kib = MAX(most_kib, (int64_t)map_get(&by_task, rise->task));
    }
    map_fini(&by_task);
    array_fini(&history.changes);
    array_fini(&history.last_stacks);
    array_fini(&history.allocators);
    return most_kib;
}
