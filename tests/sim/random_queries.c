// For random runs, ranges, filters and groupings, a query's answer equals a plain sum: of time and
// of tasks over the run's own account, and of the other metrics over a scan of its samples.
//
// usage: random_queries FIRST_SEED COUNT
#include "../unit/scratch.h"
#include "random_run.h"

#include "query/catalog.h"
#include "query/scan.h"
#include "query/task_stats.h"
#include "store/sql.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define QUESTIONS 24
#define ANY (-1)

#define REQUIRE(trial, condition) ((condition) ? (void)0 : fail(trial, #condition, __LINE__))

static const enum query_label labels[] = {BY_NODE,  BY_PROCESS,    BY_THREAD, BY_STACK,
                                          BY_STATE, BY_TASK_GROUP, BY_TASK};

// Who and what, in the terms of random_run.h.
struct subject {
    int node, thread;
    struct true_sample sample;
};

struct trial {
    uint64_t seed;
    int question;
    struct random random;
    struct random_run run;
    struct profile profile;

    struct time_range range;
    int node, pid, group;    // or ANY
    unsigned states, labels; // bits, the second for `labels`
    struct time_grid grid;
    size_t slices;
    struct map sums; // by a hash of the metric, labels and slice; what the answer has is taken off
};

static void fail(const struct trial *trial, const char *condition, int line)
{
    fprintf(stderr, "seed %" PRIu64 ", question %d: line %d: %s\n", trial->seed, trial->question,
            line, condition);
    abort();
}

static int below(struct trial *trial, int64_t limit)
{
    return (int)random_below(&trial->random, limit);
}

static int64_t random_time(struct trial *trial)
{
    int64_t time_ns = (int64_t)random_below(&trial->random, trial->run.length_ns);
    return below(trial, 2) ? time_ns : time_ns / SECOND * SECOND;
}

static void choose_question(struct trial *trial)
{
    int64_t a = random_time(trial), b = random_time(trial);
    trial->range = (struct time_range){below(trial, 3) ? MIN(a, b) : 0,
                                       below(trial, 3) ? MAX(a, b) + 1 : INT64_MAX};
    trial->node = below(trial, 4) ? ANY : below(trial, (int64_t)trial->run.node_count);
    trial->pid = below(trial, 5) ? ANY : 100 + 2 * below(trial, MAX_THREADS / 2);
    trial->group = below(trial, 8) ? ANY : below(trial, GROUPS);
    trial->states = below(trial, 3) ? ALL_STATES : RUNNING_STATES;
    trial->labels = 0;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        trial->labels |= !below(trial, labels[i] == BY_TASK ? 10 : 4) << i;
    trial->slices = below(trial, 3) ? 0 : 2 + below(trial, 40);
    struct time_range bounded = time_range_intersect(
        trial->range, (struct time_range){0, trial->run.length_ns + 10 * SECOND});
    trial->grid = trial->slices ? time_grid_cover(bounded, trial->slices) : (struct time_grid){0};
}

static int group_of(uint32_t task)
{
    return task ? (int)(task % GROUPS) : ANY;
}

static uint64_t key_of(const struct trial *trial, enum field metric, struct subject subject,
                       int64_t slice)
{
    const int64_t values[] = {subject.node,
                              subject.node * 100 + subject.thread / 2,
                              subject.node * 100 + subject.thread,
                              subject.sample.stack,
                              subject.sample.state,
                              group_of(subject.sample.task),
                              subject.sample.task};
    uint64_t key = hash_mix(hash_mix(1, metric), slice);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        key = hash_mix(key, trial->labels >> i & 1 ? values[i] : 0);
    return key;
}

static void add(struct trial *trial, uint64_t key, int64_t amount)
{
    uint64_t sum = map_get(&trial->sums, key) + amount;
    if (sum)
        map_put(&trial->sums, key, sum);
    else
        map_remove(&trial->sums, key);
}

static bool selects_thread(const struct trial *trial, int node, int thread)
{
    return (trial->node == ANY || trial->node == node) &&
           (trial->pid == ANY || trial->pid == 100 + thread / 2 * 2);
}

static struct time_range time_of_slots(const struct trial *trial, int node, size_t first,
                                       size_t end)
{
    int64_t start_ns = trial->run.nodes[node].start_ns, period_ns = trial->run.period_ns;
    return time_range_intersect(trial->range,
                                (struct time_range){start_ns + (int64_t)first * period_ns,
                                                    start_ns + (int64_t)end * period_ns});
}

static void add_true_time(struct trial *trial, int node, int thread)
{
    for (size_t slot = 0; slot < trial->run.nodes[node].threads[thread].count; slot++) {
        struct true_sample sample = trial->run.nodes[node].threads[thread].items[slot];
        if (!sample.state || !(trial->states & STATE_BIT(sample.state)) ||
            (trial->group != ANY && trial->group != group_of(sample.task)))
            continue;
        for (struct time_range left = time_of_slots(trial, node, slot, slot + 1);
             left.end_ns > left.start_ns;) {
            int64_t slice = time_grid_find(trial->grid, left.start_ns);
            int64_t end_ns = MIN(left.end_ns, time_grid_slice(trial->grid, slice).end_ns);
            add(trial, key_of(trial, FIELD_WALL_NS, (struct subject){node, thread, sample}, slice),
                end_ns - left.start_ns);
            left.start_ns = end_ns;
        }
    }
}

static uint32_t number_in(const struct trial *trial, uint32_t string, char after)
{
    const char *mark = strchr(dictionary_string(&trial->profile.dictionary, string), after);
    return mark ? strtoul(mark + 1, NULL, 10) : 0;
}

static void learn(const struct trial *trial, enum query_label label, uint32_t value,
                  struct subject *subject)
{
    const struct profile *profile = &trial->profile;
    if (label == BY_THREAD) {
        subject->thread = (int)profile->threads.items[value].tid - 100;
        subject->node = (int)profile->processes.items[profile->threads.items[value].process].node;
    } else if (label == BY_PROCESS) {
        subject->thread = (int)profile->processes.items[value].row.pid - 100;
        subject->node = (int)profile->processes.items[value].node;
    } else if (label == BY_NODE) {
        subject->node = (int)value;
    } else if (label == BY_STACK) {
        subject->sample.stack =
            number_in(trial,
                      dictionary_frame(&profile->dictionary,
                                       dictionary_stack(&profile->dictionary, value).frame)
                          .function,
                      'f');
    } else if (label == BY_STATE) {
        subject->sample.state = value;
    } else {
        subject->sample.task = label == BY_TASK ? number_in(trial, value, '-')
                               : value          ? GROUPS + number_in(trial, value, 'g')
                                                : 0;
    }
}

static void add_scanned_amounts(void *context, const struct observation *seen)
{
    struct trial *trial = context;
    struct subject subject = {0};
    learn(trial, BY_THREAD, seen->thread, &subject);
    learn(trial, BY_STACK, seen->sample.stack, &subject);
    learn(trial, BY_STATE, seen->sample.state, &subject);
    learn(trial, BY_TASK, seen->sample.task, &subject);
    add(trial, key_of(trial, FIELD_GROWTH_KIB, subject, 0), MAX(seen->growth_kib, 0));
    add(trial, key_of(trial, FIELD_GPU_NS, subject, 0), seen->gpu_ns);
}

static void check_samples(struct trial *trial)
{
    for (int node = 0; node < MAX_NODES; node++)
        for (int thread = 0; thread < MAX_THREADS; thread++)
            if (selects_thread(trial, node, thread))
                add_true_time(trial, node, thread);
    profile_scan(&trial->profile,
                 &(struct scan){.context = trial, add_scanned_amounts, add_scanned_amounts});

    struct query query = {FACTS_SAMPLES,
                          .metrics = FIELD(WALL_NS) | FIELD(GROWTH_KIB) | FIELD(GPU_NS),
                          trial->grid, trial->slices};
    size_t width = 0;
    each_field(i, trial->labels)
        query.by[width++] = labels[i];
    struct aggregate answer;
    query_run(&trial->profile, &query, &answer);
    for (size_t row = 0; row < answer.count; row++) {
        struct subject subject = {0};
        for (size_t i = 0; i < width; i++)
            learn(trial, query.by[i], aggregate_key(&answer, row)[i], &subject);
        for (int64_t slice = 0; slice < (int64_t)MAX(trial->slices, 1); slice++)
            add(trial, key_of(trial, FIELD_WALL_NS, subject, slice),
                -(int64_t)aggregate_get_at(&answer, row, slice, FIELD_WALL_NS));
        each_field(metric, FIELD(GROWTH_KIB) | FIELD(GPU_NS))
            add(trial, key_of(trial, metric, subject, 0), -aggregate_integer(&answer, row, metric));
    }
    aggregate_fini(&answer);
    REQUIRE(trial, trial->sums.count == 0);
}

static void note_peak(void *context, uint32_t process, struct time_range time, struct rss rss)
{
    (void)time;
    struct map *peaks = context;
    map_put(peaks, process, MAX(map_get(peaks, process), (uint64_t)rss.private_kib));
}

static void check_memory(struct trial *trial)
{
    struct map peaks = {0};
    profile_load_totals(&trial->profile);
    profile_scan(&trial->profile, &(struct scan){.context = &peaks, .rss = note_peak});
    for (size_t i = 0; i < trial->profile.processes.count; i++)
        REQUIRE(trial,
                trial->profile.processes.items[i].peak.private_kib == (int64_t)map_get(&peaks, i));
    map_fini(&peaks);
}

typedef ARRAY(int64_t) duration_list;

static void add_true_runs(const struct trial *trial, int node, int thread,
                          duration_list groups[GROUPS])
{
    const struct true_sample *samples = trial->run.nodes[node].threads[thread].items;
    size_t count = trial->run.nodes[node].threads[thread].count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && samples[end].task == samples[first].task)
            end++;
        struct time_range time = time_of_slots(trial, node, first, end);
        int group = group_of(samples[first].task);
        if (group != ANY && time.end_ns > time.start_ns &&
            (trial->group == ANY || trial->group == group))
            array_push(&groups[group], time.end_ns - time.start_ns);
    }
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void check_tasks(struct trial *trial)
{
    duration_list groups[GROUPS] = {0};
    for (int node = 0; node < MAX_NODES; node++)
        for (int thread = 0; thread < MAX_THREADS; thread++)
            if (selects_thread(trial, node, thread))
                add_true_runs(trial, node, thread, groups);
    task_stats_list found = {0};
    struct task_runs runs;
    task_stats_collect(&trial->profile, RUN_TIMES, false, &found);
    query_intervals(&trial->profile, (struct filter){0}, RUN_TIMES, &runs);
    size_t expected = 0, counted = 0;
    array_each(stats, &found) {
        duration_list *durations = &groups[number_in(trial, stats->group, 'g')];
        array_sort(durations, by_size);
        REQUIRE(trial, durations->count && stats->count == durations->count &&
                           stats->longest_ns == *array_last(durations));
        size_t lower = (stats->count - 1) / 2, upper = stats->count / 2;
        double median_ns = (double)(durations->items[lower] + durations->items[upper]) / 2;
        REQUIRE(trial,
                fabs((double)stats->median_ns - median_ns) <= 0.004 * median_ns + MICROSECOND);
        int64_t added_kib = 0;
        array_each(run, &runs.list)
            added_kib = MAX(added_kib, run->group == stats->group ? run->memory.added_kib : 0);
        REQUIRE(trial, stats->added_kib == added_kib);
        counted += stats->count;
    }
    for (int group = 0; group < GROUPS; group++) {
        expected += groups[group].count;
        array_fini(&groups[group]);
    }
    REQUIRE(trial, counted == expected && runs.list.count == expected);
    task_runs_fini(&runs);
    array_fini(&found);
}

static void ask(struct trial *trial, const char *folder)
{
    char node[16], group[16];
    snprintf(node, sizeof node, "node%d", trial->node);
    snprintf(group, sizeof group, "g%d", trial->group);
    struct selection selection = {.task = trial->group == ANY ? NULL : group,
                                  .from_ns = trial->range.start_ns,
                                  .to_ns = trial->range.end_ns,
                                  .states = trial->states};
    selection.nodes = (text_list){&(const char *){node}, .count = trial->node != ANY};
    selection.pids = (integer_list){&(int64_t){trial->pid}, .count = trial->pid != ANY};
    struct error error;
    REQUIRE(trial, profile_open(&trial->profile, folder, selection, &error));
    check_samples(trial);
    check_memory(trial);
    check_tasks(trial);
    REQUIRE(trial,
            profile_check(&trial->profile, &error) && !catalog_damage(&trial->profile).parts);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_USAGE;
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    int64_t highest_level = 0, slices = 0, in_detail = 0;
    struct trial trial = {0};
    for (uint64_t seed = first; seed < first + count; seed++) {
        trial = (struct trial){seed, .random = {seed}};
        struct scratch folder = scratch_create();
        random_run_write(&trial.run, &trial.random, folder.path);
        for (trial.question = 0; trial.question < QUESTIONS; trial.question++) {
            choose_question(&trial);
            ask(&trial, folder.path);
            struct recording *recording = trial.profile.recording;
            highest_level =
                MAX(highest_level, sql_integer(recording, "SELECT max(level) FROM windows", NULL));
            slices += sql_integer(recording, "SELECT count(*) FROM blocks WHERE step_ns > 0", NULL);
            in_detail += sql_integer(
                recording, "SELECT count(*) FROM blocks WHERE step_ns = 0 AND agent", NULL);
            profile_fini(&trial.profile);
        }
        map_fini(&trial.sums);
        random_run_fini(&trial.run);
        scratch_remove(&folder);
    }
    // Else the runs were too small to test the rollups.
    REQUIRE(&trial, highest_level >= 2 && slices && in_detail);
    return EXIT_DONE;
}
