#include "findings/run_stats.h"

#include "findings/elapsed.h"
#include "model/role.h"

void worker_task_stats_add(struct worker_task_stats *sum, const struct worker_task_stats *worker)
{
    sum->count += worker->count;
    sum->seconds += worker->seconds;
    sum->squares += worker->squares;
}

double worker_task_stats_variance_of_mean(const struct worker_task_stats *worker)
{
    double count = (double)worker->count, mean = worker->seconds / count;
    return MAX(worker->squares / count - mean * mean, 0) / MAX(count - 1, 1);
}

static int by_group(const void *a, const void *b)
{
    const struct worker_task_stats *first = a, *second = b;
    int order = COMPARE(first->group, second->group);
    return order ? order : COMPARE(first->process, second->process);
}

void run_stats_init(struct run_stats *stats, struct profile *profile)
{
    *stats = (struct run_stats){.profile = profile};
    profile_load_totals(profile);
    struct aggregate sums;
    query_run_on_tasks(profile,
                       &(struct query){FACTS_TASKS, .by = {BY_TASK_GROUP, BY_PROCESS},
                                       TIME_FIELDS | FIELD(FACTS) | FIELD(WALL_NS) |
                                           FIELD(SQUARES) | FIELD(LONGEST_NS)},
                       false, &sums);
    double unit = seconds_from_ns(SQUARES_UNIT_NS);
    for (size_t row = 0; row < sums.count; row++)
        array_push(&stats->workers, (struct worker_task_stats){
                                        aggregate_key(&sums, row)[0], aggregate_key(&sums, row)[1],
                                        aggregate_integer(&sums, row, FIELD_FACTS),
                                        aggregate_seconds(&sums, row, FIELD_WALL_NS),
                                        aggregate_get(&sums, row, FIELD_SQUARES) * unit * unit,
                                        aggregate_integer(&sums, row, FIELD_LONGEST_NS),
                                        aggregate_time(&sums, row)});
    aggregate_fini(&sums);
    array_sort(&stats->workers, by_group);
    stats->has_workers = stats->workers.count;
    array_each(process, &profile->processes)
        stats->has_workers |= process->seen.end_ns && role_runs_tasks(process->row.role);
}

static struct process_series *find_series(struct run_stats *stats, uint32_t process)
{
    array_extend_to(&stats->processes, process);
    return &stats->processes.items[process];
}

static void load_time_in_tasks(struct run_stats *stats)
{
    struct aggregate sums;
    query_run(stats->profile,
              &(struct query){FACTS_SAMPLES, .by = {BY_PROCESS, BY_THREAD_ROLE}, FIELD(WALL_NS),
                              stats->buckets, BUCKETS},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        for (int bucket = 0; key[1] == THREAD_ROLE_TASK && bucket < BUCKETS; bucket++)
            find_series(stats, key[0])->in_task[bucket] =
                (float)(aggregate_get_at(&sums, row, bucket, FIELD_WALL_NS) / SECOND);
    }
    aggregate_fini(&sums);
}

static void load_memory(struct run_stats *stats)
{
    struct aggregate sums;
    query_run(stats->profile,
              &(struct query){FACTS_MEMORY, .by = {BY_PROCESS},
                              FIELD(PRIVATE_KIB) | FIELD(LEAST_PRIVATE_KIB), stats->buckets,
                              BUCKETS},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct process_series *series = find_series(stats, *aggregate_key(&sums, row));
        double peak_kib = aggregate_get(&sums, row, FIELD_PRIVATE_KIB);
        for (int bucket = BUCKETS; bucket-- > 0;) {
            series->lowest[bucket] =
                (float)aggregate_get_at(&sums, row, bucket, FIELD_LEAST_PRIVATE_KIB);
            if (aggregate_get_at(&sums, row, bucket, FIELD_PRIVATE_KIB) == peak_kib)
                series->peak_bucket = bucket;
        }
    }
    aggregate_fini(&sums);
}

void run_stats_complete(struct run_stats *stats, const struct coverage *coverage)
{
    struct profile *profile = stats->profile;
    struct time_range whole = {profile->run.forgotten_ns,
                               MAX(profile->run.length_ns, coverage->whole.end_ns)};
    stats->buckets = time_grid_cover(time_range_intersect(whole, profile_range(profile)), BUCKETS);
    stats->whole = coverage->whole;
    query_run(profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS}, FIELD(WALL_NS), stats->buckets,
                              BUCKETS, may_be_rough(stats->buckets)},
              &stats->by_bucket);
    for (size_t row = 0; row < stats->by_bucket.count; row++)
        array_push(&stats->tallies, tally_of(&stats->by_bucket, row));
    elapsed_share_out(stats, &stats->by_bucket);
    task_stats_collect(profile, RUN_TIMES, false, &stats->groups);
    if (stats->has_workers)
        load_time_in_tasks(stats);
    load_memory(stats);
    array_extend_to(&stats->processes, profile->processes.count);
    stats->processes.count = profile->processes.count;
}

const stack_tally_list *run_stats_load_stacks(struct run_stats *stats)
{
    if (stats->stacks.count)
        return &stats->stacks;
    struct aggregate sums;
    query_run(stats->profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS, BY_STACK}, FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0, whole; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        struct tally tally = tally_of(&sums, row);
        if (!aggregate_find(&stats->by_bucket, key, &whole) ||
            stats->tallies.items[whole].elapsed <= 0)
            continue;
        tally.elapsed = stats->tallies.items[whole].elapsed * tally.seconds /
                        stats->tallies.items[whole].seconds;
        array_push(&stats->stacks, (struct stack_tally){tally, key[AFTER_TALLY_LABELS]});
    }
    aggregate_fini(&sums);
    return &stats->stacks;
}

void run_stats_fini(struct run_stats *stats)
{
    aggregate_fini(&stats->by_bucket);
    array_fini(&stats->stacks);
    array_fini(&stats->workers);
    array_fini(&stats->tallies);
    array_fini(&stats->groups);
    array_fini(&stats->processes);
}
