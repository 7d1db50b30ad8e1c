// Private memory that keeps growing: how fast, what holds it, and where it is made.
#include "findings/memory_facts.h"

#include "common/text.h"
#include "findings/leak_origin.h"
#include "model/census.h"

#include <string.h>

#define MIN_LEAK_KIB (32.0 * KIB)
#define MIN_SECONDS 3
#define MIN_UNEXPLAINED_KIB (256.0 * KIB)
#define SETTLED_SECONDS 60
#define LONG_SECONDS 600 // a rise for so long counts, whatever came before it
#define MIN_BUCKETS 8
#define STEPS 4
#define LEVEL_SHARE 0.3 // of the rise's time, after which a level is no pause
#define MAX_OWN_QUERIES 64
#define MAX_EXPLAINED 16
#define MAX_REPORTED 2
#define RANK_SHARE 0.5 // a leak comes before any fix that saves less of the run

struct leak {
    uint32_t process;
    struct time_range when;
    double from_kib, to_kib;

    const Wire__Census__Holder *holder; // or null
    int64_t counted_ns;                 // when that was seen
    enum account_item item;             // that grew, if no holder did; or ACCOUNT_OBJECTS
    bool is_reported;
};
typedef ARRAY(struct leak) leak_list;

// One process's lowest private memory in each bucket; 0 where it was not seen.
struct curve {
    struct time_grid grid;
    float lowest[BUCKETS];
};

static double rise_of(const struct leak *leak)
{
    return leak->to_kib - leak->from_kib;
}

static double rate_of(const struct leak *leak)
{
    return rise_of(leak) / time_range_seconds(leak->when);
}

static void load_own_curve(struct analysis *analysis, uint32_t process, struct curve *curve)
{
    struct aggregate sums;
    *curve = (struct curve){
        .grid = time_grid_cover(analysis->profile->processes.items[process].seen, BUCKETS)};
    query_run(analysis->profile,
              &(struct query){FACTS_MEMORY,
                              {ONLY_PROCESS(process)},
                              {BY_PROCESS},
                              FIELD(LEAST_PRIVATE_KIB),
                              curve->grid,
                              .slices = BUCKETS},
              &sums);
    for (int bucket = 0; sums.count && bucket < BUCKETS; bucket++)
        curve->lowest[bucket] = (float)aggregate_get_at(&sums, 0, bucket, FIELD_LEAST_PRIVATE_KIB);
    aggregate_fini(&sums);
}

// The least that the process holds from each bucket on, which leaves out all that it frees again.
// Its last moments do not count, since a process frees everything as it ends.
static size_t find_floors(const struct curve *curve, float floors[BUCKETS], size_t *first)
{
    size_t last = BUCKETS - 1;
    for (*first = 0; *first < last && !curve->lowest[*first];)
        ++*first;
    while (last > *first && !curve->lowest[last])
        last--;
    for (size_t i = last, earliest = last - (last - *first) / 6; i-- > earliest;)
        last = curve->lowest[i] > 1.02 * curve->lowest[last] ? i : last;
    floors[last] = curve->lowest[last];
    for (size_t i = last; i-- > *first;)
        floors[i] = curve->lowest[i] > 0 ? MIN(curve->lowest[i], floors[i + 1]) : floors[i + 1];
    return last;
}

// It must rise in each of several equal steps, and not mostly in the first, as a job does at its
// start.
static bool is_steady(const float *floors, size_t first, size_t last)
{
    double mean_kib = (floors[last] - floors[first]) / STEPS;
    for (size_t step = 0; step < STEPS; step++) {
        double kib = floors[first + (last - first) * (step + 1) / STEPS] -
                     floors[first + (last - first) * step / STEPS];
        if (kib < mean_kib / 2.5 || (!step && kib > 1.3 * mean_kib))
            return false;
    }
    return true;
}

static double share_in_tasks(struct analysis *analysis, uint32_t process, struct time_range time)
{
    struct aggregate sums;
    double in_tasks_ns = 0;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES,
                              {time, ONLY_PROCESS(process)},
                              {BY_THREAD_ROLE},
                              .metrics = FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++)
        in_tasks_ns += *aggregate_key(&sums, row) == THREAD_ROLE_TASK
                           ? aggregate_get(&sums, row, FIELD_WALL_NS)
                           : 0;
    aggregate_fini(&sums);
    return in_tasks_ns / SECOND / time_range_seconds(time);
}

// As a cache does when it is full, or a data set when it is loaded. A worker that has run out of
// tasks has not shown that.
static bool levels_off(struct analysis *analysis, const struct leak *leak, int64_t end_ns)
{
    struct time_range level = {leak->when.end_ns, end_ns};
    return time_range_seconds(level) >= LEVEL_SHARE * time_range_seconds(leak->when) &&
           !(analysis->stats->has_workers &&
             share_in_tasks(analysis, leak->process, level) <
                 share_in_tasks(analysis, leak->process, leak->when) / 3);
}

static bool is_leaking(struct analysis *analysis, const struct curve *curve, struct leak *leak)
{
    float floors[BUCKETS];
    size_t birth, end = find_floors(curve, floors, &birth), last = end;
    while (last > birth &&
           floors[end] - floors[last - 1] < (floors[end] - floors[(birth + last) / 2]) / 50 + 64)
        last--;
    size_t first = birth + (last - birth) / 8;
    while (first + MIN_BUCKETS <= last && !is_steady(floors, first, last))
        first++;
    leak->when = (struct time_range){time_grid_slice(curve->grid, (int64_t)first).start_ns,
                                     time_grid_slice(curve->grid, (int64_t)last).start_ns};
    leak->from_kib = floors[first];
    leak->to_kib = floors[last];
    double seconds = time_range_seconds(leak->when);
    return first + MIN_BUCKETS <= last && seconds >= MIN_SECONDS &&
           (3 * (last - first) >= last - birth || seconds >= LONG_SECONDS) &&
           rise_of(leak) >= MAX(MIN_LEAK_KIB, leak->from_kib / 10) &&
           !levels_off(analysis, leak, time_grid_slice(curve->grid, (int64_t)end).start_ns);
}

// A process that lived for only a part of the run is looked at by its own life.
static void list_leaks(struct analysis *analysis, leak_list *leaks)
{
    const struct run_stats *stats = analysis->stats;
    size_t queries = 0;
    for (uint32_t process = 0; process < stats->processes.count; process++) {
        const struct profile_process *own = &analysis->profile->processes.items[process];
        struct curve curve = {.grid = stats->buckets};
        memcpy(curve.lowest, stats->processes.items[process].lowest, sizeof curve.lowest);
        double peak_kib = (double)own->peak.private_kib, least_kib = peak_kib;
        for (size_t i = 0; i < BUCKETS; i++)
            least_kib = curve.lowest[i] > 0 ? MIN(least_kib, curve.lowest[i]) : least_kib;
        if (peak_kib - least_kib < MIN_LEAK_KIB || time_range_seconds(own->seen) < MIN_SECONDS)
            continue;
        if (own->seen.end_ns - own->seen.start_ns < curve.grid.step_ns * BUCKETS / 2 &&
            queries++ < MAX_OWN_QUERIES)
            load_own_curve(analysis, process, &curve);
        struct leak leak = {.process = process};
        if (is_leaking(analysis, &curve, &leak))
            array_push(leaks, leak);
    }
}

// What is taken and freed again shows in one census, and a leak in each.
static double score_holder(const Wire__Census *const censuses[3],
                           const Wire__Census__Holder *holder)
{
    const Wire__Census *first = censuses[0], *previous = censuses[1], *last = censuses[2];
    if (holder->reach == WIRE__CENSUS__REACH__CHANGING)
        return 0;
    if (!first)
        return (double)holder->bytes / (strstr(holder->path, ".<temporary>") ? 4 : 1);
    double growth = (double)holder->bytes - census_earlier_bytes(first, last, holder),
           previous_bytes = census_earlier_bytes(previous, last, holder);
    return previous_bytes > 0 && previous_bytes < (double)holder->bytes ? growth : growth / 4;
}

static void explain(struct analysis *analysis, struct census_list *list, struct leak *leak)
{
    const struct census_series *series = series_of(analysis, list, leak->process);
    size_t first = 0, end = series ? series->count : 0;
    while (end > 1 && series->rows[end - 1].private_bytes < series->rows[end - 2].private_bytes &&
           series->rows[end - 1].time_ns > leak->when.end_ns)
        end--;
    while (first + 2 < end && series->rows[first + 1].time_ns <= leak->when.start_ns)
        first++;
    const Wire__Census *censuses[3] = {0};
    const size_t indexes[] = {first, end - 2, end - 1};
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        if (end > (i < 2) &&
            !(censuses[i] = census_list_read(list, analysis->profile, &series->rows[indexes[i]])))
            return;
    if (!end)
        return;
    struct time_range counted = {censuses[0] ? series->rows[first].time_ns : 0,
                                 series->rows[end - 1].time_ns};
    leak->counted_ns = counted.end_ns;
    double grown_bytes = rate_of(leak) * KIB * time_range_overlap_seconds(counted, leak->when),
           most = MAX(grown_bytes / 5, (double)MIB);
    for (size_t i = 0; grown_bytes > 0 && i < censuses[2]->n_holders; i++) {
        double score = score_holder(censuses, censuses[2]->holders[i]);
        leak->holder = score > most ? censuses[2]->holders[i] : leak->holder;
        most = MAX(most, score);
    }
    for (enum account_item item = ACCOUNT_NATIVE;
         censuses[0] && grown_bytes > 0 && item < ACCOUNT_FILES; item++)
        if (census_account(censuses[2], item) - census_account(censuses[0], item) > grown_bytes / 2)
            leak->item = item;
}

static const char *advise(const struct leak *leak)
{
    static const char *const by_item[ACCOUNT_FILES] = {
        [ACCOUNT_OBJECTS] = "run 'profctl heap' while the job runs, to see what holds it",
        [ACCOUNT_NATIVE] = "close what that line opens, or upgrade the library that it calls",
        [ACCOUNT_FREE] = "set MALLOC_ARENA_MAX=2 and MALLOC_TRIM_THRESHOLD_=65536 for the job",
        [ACCOUNT_UNEXPLAINED] =
            "look at the library that that line calls, which may keep a pool of its own",
    };
    const Wire__Census__Holder *holder = leak->holder;
    if (!holder)
        return by_item[leak->item];
    return holder->reach == WIRE__CENSUS__REACH__LOST || holder->reach == WIRE__CENSUS__REACH__BY_C
               ? "upgrade the C extension that makes them, and until then restart the process in "
                 "time"
           : holder->reach == WIRE__CENSUS__REACH__CYCLES
               ? "break the cycles, or call gc.collect() now and then"
           : strstr(holder->path, "<lru_cache>")
               ? "bound that cache, and keep large objects such as self out of its keys"
           : holder->items && text_equal(holder->items->name, "torch.Tensor")
               ? "a tensor keeps its graph, so store .item() or .detach() of it, or store fewer"
               : "remove what is no longer needed from it, or bound its size";
}

static const char *say_what_grows(struct analysis *analysis, const struct leak *leak)
{
    static const char *const by_item[ACCOUNT_FILES] = {
        [ACCOUNT_OBJECTS] = "",
        [ACCOUNT_NATIVE] = ", in memory that C code has allocated and no Python object owns",
        [ACCOUNT_FREE] = ", in memory that has been freed and that the allocator keeps",
        [ACCOUNT_UNEXPLAINED] = ", outside Python's objects and malloc's heap",
    };
    return leak->holder ? say(analysis, "; %s into the run it had %s",
                              say_seconds(analysis, seconds_from_ns(leak->counted_ns)),
                              say_holder(analysis, leak->holder))
                        : by_item[leak->item];
}

// One with no census of its own is taken for like a process of the same program that grows as fast.
static bool is_alike(const struct analysis *analysis, const struct leak *leak,
                     const struct leak *other)
{
    const struct profile_process *processes = analysis->profile->processes.items;
    if (leak->holder && other->holder)
        return text_equal(leak->holder->path, other->holder->path);
    return processes[leak->process].row.role == processes[other->process].row.role &&
           processes[leak->process].row.title == processes[other->process].row.title &&
           rate_of(other) > rate_of(leak) / 3 && rate_of(other) < 3 * rate_of(leak);
}

static const char *say_origin(struct analysis *analysis, const struct leak_origin *origin)
{
    const char *made = origin->made.amount > 0 ? say(analysis, "; most of it is made in %s",
                                                     say_line_and_task(analysis, origin->made))
                                               : "";
    return origin->added.amount > 0 ? say(analysis, "%s; it is added to in %s", made,
                                          say_line_and_task(analysis, origin->added))
                                    : made;
}

static bool is_of_an_own_function(struct analysis *analysis, const char *path)
{
    array_each(tally, &analysis->stats->tallies) {
        struct code_site site = site_of(analysis, tally);
        if (site.is_own && !site.is_installed &&
            strstr(path, say(analysis, ".%s.<locals>.", say_function(analysis, site.frame))))
            return true;
    }
    return text_starts_with(path, "__main__.");
}

// In any job's first minute, a framework keeps its tasks' results, allocators fill their pools, and
// a library's call gathers what it will return.
static bool is_surely_a_leak(struct analysis *analysis, const struct leak *leak)
{
    const Wire__Census__Holder *holder = leak->holder;
    if (time_range_seconds(leak->when) >= SETTLED_SECONDS)
        return true;
    if (!holder || holder->reach == WIRE__CENSUS__REACH__BY_C)
        return rise_of(leak) >= MIN_UNEXPLAINED_KIB;
    if (strstr(holder->path, ".<locals>.") && !is_of_an_own_function(analysis, holder->path))
        return false;
    char file[256];
    snprintf(file, sizeof file, "site-packages/%.*s/", (int)MIN(strcspn(holder->path, "."), 200),
             holder->path);
    return !analysis->stats->has_workers ||
           !code_classify(&analysis->profile->rules, file, "").framework;
}

// False if it is only the job's start.
static bool report(struct analysis *analysis, struct leak *leak, leak_list *all)
{
    const struct profile_process *processes = analysis->profile->processes.items;
    struct limit limit = limit_of(analysis, leak->process);
    size_t count = 0;
    double rate = rate_of(leak), node_rate = 0;
    array_each(other, all) {
        if (other->is_reported || !is_alike(analysis, leak, other))
            continue;
        other->is_reported = true;
        count++;
        node_rate +=
            processes[other->process].node == processes[leak->process].node ? rate_of(other) : 0;
    }
    struct leak_origin origin;
    leak_origin_find(analysis, leak->process, leak->when, rise_of(leak) * KIB,
                     leak->holder ? leak->holder->path : NULL, &origin);
    if (origin.start_up_bytes / KIB > rise_of(leak) / 2) {
        line_sums_fini(&origin.retained);
        return false;
    }
    bool is_sure = is_surely_a_leak(analysis, leak);
    struct finding *finding = finding_add(analysis, "memory",
                                          limit.is_near ? GRAVITY_DANGER
                                          : is_sure     ? GRAVITY_PROBLEM
                                                        : GRAVITY_NOTE);
    if (!is_sure)
        finding_add_detail(
            analysis, finding,
            "it is too early to tell this from pools and stored results that level off");
    finding->rank_seconds =
        is_sure ? RANK_SHARE * time_range_seconds(analysis->coverage->whole) : 0;
    finding_set_process(analysis, finding, leak->process);
    finding_set_line(analysis, finding, origin.made.amount > 0 ? origin.made : origin.added);
    finding->when = leak->when;
    double seconds_left = (limit.kib - limit.used_kib) / (limit.is_of_the_node ? node_rate : rate);
    finding->message = say(
        analysis, "%s grows steadily by %s a minute, to %s so far%s%s%s%s",
        say_process(analysis, leak->process), say_memory(analysis, 60 * rate),
        say_memory(analysis, leak->to_kib),
        count > 1 ? say(analysis, ", as %s %zu more like it", count > 2 ? "do" : "does", count - 1)
                  : "",
        say_what_grows(analysis, leak), say_origin(analysis, &origin),
        seconds_left > 0 ? say(analysis, "; at that rate %s %s is full %s later", limit.name,
                               say_memory(analysis, limit.kib), say_seconds(analysis, seconds_left))
        : limit.kib > 0
            ? say(analysis, "; it has reached %s %s", limit.name, say_memory(analysis, limit.kib))
            : "");
    finding_advise(analysis, finding, advise(leak));
    finding_add_figure(finding, "peak_bytes",
                       (double)processes[leak->process].peak.private_kib * KIB);
    finding_add_figure(finding, "added_bytes", rise_of(leak) * KIB);
    finding_add_figure(finding, "leak_bytes_per_second", rate * KIB);
    finding_add_figure(finding, "processes", (double)count);
    if (limit.kib > 0) {
        finding_add_figure(finding, "limit_bytes", limit.kib * KIB);
        finding_add_figure(finding, "seconds_to_limit", MAX(seconds_left, 0));
    }
    if (leak->holder)
        finding_set_holder(finding, leak->holder);
    finding_add_lines(analysis, finding, &origin.retained, "bytes");
    line_sums_fini(&origin.retained);
    analysis->leaked_kib = MAX(analysis->leaked_kib, rise_of(leak));
    return true;
}

static int by_rise(const void *a, const void *b)
{
    return COMPARE(rise_of(b), rise_of(a));
}

void find_leaks(struct analysis *analysis)
{
    leak_list leaks = {0};
    list_leaks(analysis, &leaks);
    if (!leaks.count)
        return;
    struct census_list list;
    census_list_init(&list, analysis->profile);
    array_sort(&leaks, by_rise);
    size_t explained = 0, reported = 0;
    array_each(leak, &leaks) {
        if (series_of(analysis, &list, leak->process) && explained++ < MAX_EXPLAINED)
            explain(analysis, &list, leak);
        leak->is_reported = analysis->is_spilling && !leak->holder;
    }
    for (int takes_any = 0; takes_any <= 1; takes_any++)
        array_each(leak, &leaks)
            if (!leak->is_reported && (leak->holder || takes_any) && reported < MAX_REPORTED)
                reported += report(analysis, leak, &leaks);
    census_list_fini(&list);
    array_fini(&leaks);
}
