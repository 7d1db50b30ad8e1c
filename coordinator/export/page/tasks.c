// The durations of each group of tasks, and their runs.
#include "export/page/writer.h"
#include "query/task_stats.h"

#define MAX_RUNS 20000       // past this, only each group's median and slowest
#define MAX_RUNS_READ 500000 // past this, none
#define SLOWEST_KEPT 20
#define MAX_SPANS_WITH_ASYNCIO 5000000 // whose tasks have no rollups

// Returns the number of runs.
static size_t write_groups(struct writer *writer)
{
    struct profile *profile = writer->profile;
    struct aggregate bins;
    task_stats_list groups = {0};
    size_t runs = 0;
    task_stats_sum(profile, RUN_TIMES, profile_count_spans(profile) <= MAX_SPANS_WITH_ASYNCIO,
                   &bins);
    task_stats_describe(&bins, &groups);
    writer_open_list(writer, "groups");
    array_each(group, &groups) {
        ADD_NUMBERS(writer, writer_use_string(writer, group->group), group->count,
                    group->median_ns / MICROSECOND, group->longest_ns / MICROSECOND,
                    group->suspended_ns / MICROSECOND, group->added_kib);
        runs += group->count;
    }
    writer_close_list(writer);
    writer_open_list(writer, "durations");
    for (size_t row = 0; row < bins.count; row++) {
        int64_t count = MAX(aggregate_integer(&bins, row, FIELD_FACTS), 1);
        ADD_NUMBERS(writer, writer_use_string(writer, *aggregate_key(&bins, row)),
                    aggregate_integer(&bins, row, FIELD_WALL_NS) / count / MICROSECOND, count);
    }
    writer_close_list(writer);
    array_fini(&groups);
    aggregate_fini(&bins);
    return runs;
}

static int by_group_and_duration(const void *a, const void *b)
{
    const struct task_run *first = a, *second = b;
    int order = COMPARE(first->group, second->group);
    return order ? order
                 : COMPARE(first->time.end_ns - first->time.start_ns,
                           second->time.end_ns - second->time.start_ns);
}

static void keep_examples(struct task_runs *runs, size_t limit)
{
    struct task_run *all = runs->list.items;
    size_t kept = 0;
    array_sort(&runs->list, by_group_and_duration);
    for (size_t first = 0, end = 0; first < runs->list.count; first = end) {
        while (end < runs->list.count && all[end].group == all[first].group)
            end++;
        for (size_t i = first; i < end && kept < limit; i++)
            if (i == (first + end - 1) / 2 || end - i <= SLOWEST_KEPT)
                all[kept++] = all[i];
    }
    runs->list.count = kept;
}

static void write_runs(struct writer *writer, size_t count)
{
    struct profile *profile = writer->profile;
    struct task_runs runs = {0};
    bool has_gpus = false;
    size_t limit = MIN(MAX_RUNS, writer->request->max_rows), kept = 0;
    array_each(node, &profile->nodes)
        has_gpus |= node->gpus > 0;
    if (count && count <= MAX_RUNS_READ)
        query_intervals(profile, (struct filter){0},
                        has_gpus && count <= limit ? RUN_USAGE : RUN_TIMES, &runs);
    array_each(run, &runs.list)
        if (!(run->task_source & TASK_SOURCE_HELPER))
            runs.list.items[kept++] = *run;
    runs.list.count = kept;
    if (count > limit)
        keep_examples(&runs, limit);
    fprintf(writer->stream, ",\"hasAllRuns\":%s", count <= limit ? "true" : "false");
    writer_open_list(writer, "runs");
    array_each(run, &runs.list)
        ADD_NUMBERS(writer, profile_meet_process(profile, run->process_row),
                    writer_use_task(writer, task_run_name(&runs, run),
                                    dictionary_string(&profile->dictionary, run->group)),
                    run->time.start_ns / MICROSECOND,
                    (run->time.end_ns - run->time.start_ns) / MICROSECOND,
                    MAX(task_run_suspended_ns(run), 0) / MICROSECOND, MAX(run->memory.added_kib, 0),
                    MAX(run->cpu_ns, 0) / MICROSECOND, MAX(run->gpu_ns, 0) / MICROSECOND);
    writer_close_list(writer);
    task_runs_fini(&runs);
}

void write_tasks(struct writer *writer)
{
    size_t runs = write_groups(writer);
    if (writer->request->parts & PART_RUNS)
        write_runs(writer, runs);
}
