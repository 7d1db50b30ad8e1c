#include "findings/survey.h"

#include "common/text.h"
#include "query/task_group.h"

#include <string.h>

#define MOVES_OF_AN_ACTIVE_THREAD 4

// One thread, so far.
struct trail {
    uint32_t stack, moves;
    uint32_t task, group; // the last that it had
    struct execution stint;
};

size_t survey_bucket_of(const struct survey *survey, int64_t time_ns)
{
    int64_t bucket = (time_ns - survey->whole.start_ns) / survey->bucket_ns;
    return CLAMP(bucket, 0, BUCKETS - 1);
}

struct time_range survey_bucket(const struct survey *survey, size_t bucket)
{
    int64_t start_ns = survey->whole.start_ns + (int64_t)bucket * survey->bucket_ns;
    return (struct time_range){start_ns, start_ns + survey->bucket_ns};
}

static void spread(const struct survey *survey, float buckets[BUCKETS], struct time_range time,
                   double factor)
{
    for (size_t i = survey_bucket_of(survey, time.start_ns); i < BUCKETS; i++) {
        struct time_range bucket = survey_bucket(survey, i);
        buckets[i] += (float)(factor * time_range_overlap_seconds(bucket, time));
        if (bucket.end_ns >= time.end_ns)
            break;
    }
}

void survey_init(struct survey *survey, struct profile *profile)
{
    const struct selection *selection = &profile->selection;
    int64_t start_ns = MAX(selection->from_ns, profile->run.forgotten_ns);
    *survey = (struct survey){
        profile, .whole = {start_ns, MAX(MIN(selection->to_ns, profile->run.length_ns), start_ns)}};
    survey->bucket_ns = (survey->whole.end_ns - start_ns) / BUCKETS + 1;
    code_sites_init(&survey->sites, &profile->dictionary);
}

void survey_fini(struct survey *survey)
{
    array_each(group, &survey->groups)
        array_fini(&group->durations);
    code_sites_fini(&survey->sites);
    array_fini(&survey->tallies);
    array_fini(&survey->groups);
    array_fini(&survey->shifts);
    array_fini(&survey->waits);
    array_fini(&survey->processes);
    array_fini(&survey->devices);
    array_fini(&survey->threads);
    map_fini(&survey->group_by_task);
    map_fini(&survey->tally_indexes);
    intern_fini(&survey->group_keys);
    intern_fini(&survey->shift_keys);
    intern_fini(&survey->wait_keys);
    intern_fini(&survey->device_keys);
    buffer_fini(&survey->text);
}

// An event loop's tasks are too many, and too seldom named, to be worth telling apart.
static uint32_t find_group(struct survey *survey, uint32_t task, uint32_t task_source)
{
    struct dictionary *dictionary = &survey->profile->dictionary;
    if (task_source == TASK_SOURCE_ASYNCIO)
        return EMPTY_STRING;
    if (!map_get(&survey->group_by_task, task)) {
        const char *group =
            task_group(dictionary_string(dictionary, task), task_source, &survey->text);
        map_put(&survey->group_by_task, task, 1 + dictionary_add_string(dictionary, group));
    }
    return map_get(&survey->group_by_task, task) - 1;
}

struct tally survey_classify(struct survey *survey, const struct observation *seen)
{
    const struct profile *profile = survey->profile;
    const struct profile_thread *thread = &profile->threads.items[seen->thread];
    array_extend_to(&survey->threads, seen->thread);
    struct trail *trail = &survey->threads.items[seen->thread];
    if (trail->task != seen->sample.task) {
        trail->task = seen->sample.task;
        trail->group = find_group(survey, seen->sample.task, seen->sample.task_source);
    }
    bool is_main = thread->tid == profile->processes.items[thread->process].row.pid;
    return (struct tally){trail->group, code_sites_find(&survey->sites, seen->sample.stack),
                          seen->sample.state,
                          sample_has_own_task(seen->sample) ? THREAD_ROLE_TASK
                          : is_main                         ? THREAD_ROLE_MAIN
                                                            : THREAD_ROLE_ACTIVE,
                          seconds_from_ns(seen->weight_ns)};
}

bool survey_is_work(const struct survey *survey, const struct tally *tally, bool counts_waits)
{
    struct code_site site = code_sites_get(&survey->sites, tally->site);
    if (tally->state < STATE_BLOCKED)
        return site.is_own || tally->role == THREAD_ROLE_TASK;
    if (site.delegates && site.activity != ACTIVITY_LOADING)
        return false;
    return tally->role == THREAD_ROLE_TASK ||
           (counts_waits && site.is_own &&
            (tally->role == THREAD_ROLE_MAIN ||
             (tally->role == THREAD_ROLE_ACTIVE && tally->state == STATE_IO)));
}

bool survey_is_own_work(const struct survey *survey, const struct tally *tally)
{
    enum activity activity = code_sites_get(&survey->sites, tally->site).activity;
    return tally->group == EMPTY_STRING && activity != ACTIVITY_IMPORTING &&
           (state_is_running(tally->state) ||
            (tally->state == STATE_IO && tally->role == THREAD_ROLE_MAIN &&
             activity == ACTIVITY_LOADING));
}

void shift_add(struct shift *sum, const struct shift *shift)
{
    sum->count += shift->count;
    sum->seconds += shift->seconds;
    sum->squares += shift->squares;
}

double shift_variance_of_mean(const struct shift *shift)
{
    double count = (double)shift->count, mean = shift->seconds / count;
    return MAX(shift->squares / count - mean * mean, 0) / MAX(count - 1, 1);
}

static void end_stint(struct survey *survey, const struct execution *stint)
{
    if (stint->end_ns <= stint->start_ns)
        return;
    struct time_range time = {stint->start_ns, stint->end_ns};
    double seconds = time_range_seconds(time);
    uint32_t key[] = {find_group(survey, stint->name, stint->task_source), stint->process};
    uint32_t index = intern_add(&survey->group_keys, key, sizeof *key);
    array_extend_to(&survey->groups, index);
    struct task_group *group = &survey->groups.items[index];
    group->name = key[0];
    time_range_include(&group->span, time);
    if (stint->end_ns - stint->start_ns > group->longest.end_ns - group->longest.start_ns)
        group->longest = *stint;
    size_t lot = ++group->count <= DURATIONS_KEPT ? group->count - 1
                                                  : hash_mix(1, group->count) % group->count;
    if (lot < DURATIONS_KEPT) {
        array_extend_to(&group->durations, lot);
        group->durations.items[lot] = (float)seconds;
    }

    index = intern_add(&survey->shift_keys, key, sizeof key);
    array_extend_to(&survey->shifts, index);
    struct shift *shift = &survey->shifts.items[index];
    shift->group = key[0];
    shift->process = key[1];
    shift_add(shift, &(struct shift){.count = 1, .seconds = seconds, .squares = seconds * seconds});
    time_range_include(&shift->span, time);
}

static void follow_task(struct survey *survey, struct execution *stint, uint32_t process,
                        const struct observation *seen)
{
    if (!stint_continues(survey->profile, stint, seen)) {
        end_stint(survey, stint);
        *stint = (struct execution){process, seen->sample.task, seen->sample.task_source,
                                    .start_ns = seen->start_ns};
    }
    stint->end_ns = MAX(stint->end_ns, seen->end_ns);
}

static void add_tally(struct survey *survey, const struct tally *tally)
{
    uint64_t key =
        (uint64_t)tally->group << 32 ^ (uint64_t)tally->site << 6 ^ tally->state << 2 ^ tally->role;
    uint64_t number = map_get(&survey->tally_indexes, key);
    if (number) {
        survey->tallies.items[number - 1].seconds += tally->seconds;
    } else {
        array_push(&survey->tallies, *tally);
        map_put(&survey->tally_indexes, key, survey->tallies.count);
    }
}

static void add_wait(struct survey *survey, uint32_t process, const struct tally *tally,
                     struct code_site site)
{
    bool is_collective = site.activity == ACTIVITY_COLLECTIVE;
    if (tally->role > THREAD_ROLE_MAIN || !site.is_own ||
        (tally->state < STATE_BLOCKED && !is_collective))
        return;
    uint32_t key[] = {tally->group, process, site.frame};
    uint32_t index = intern_add(&survey->wait_keys, key, sizeof key);
    if (index == survey->waits.count)
        array_push(&survey->waits, (struct wait){tally->group, process, .site = tally->site});
    survey->waits.items[index].seconds += tally->seconds;
    survey->waits.items[index].is_for_peers |= is_collective || site.delegates;
}

struct tally survey_add_sample(struct survey *survey, const struct observation *seen)
{
    struct tally tally = survey_classify(survey, seen);
    struct code_site site = code_sites_get(&survey->sites, tally.site);
    struct time_range time = {seen->start_ns, seen->end_ns};
    uint32_t process = survey->profile->threads.items[seen->thread].process;
    array_extend_to(&survey->processes, process);
    struct vitals *vitals = &survey->processes.items[process];
    struct trail *trail = &survey->threads.items[seen->thread];

    uint32_t role = survey->profile->processes.items[process].row.role;
    survey->has_workers |= tally.role == THREAD_ROLE_TASK || role == WIRE__ROLE__RAY_WORKER ||
                           role == WIRE__ROLE__DASK_WORKER;
    trail->moves += trail->stack != seen->sample.stack;
    trail->stack = seen->sample.stack;
    if (tally.role == THREAD_ROLE_ACTIVE && trail->moves < MOVES_OF_AN_ACTIVE_THREAD)
        tally.role = THREAD_ROLE_PARKED;
    add_tally(survey, &tally);
    add_wait(survey, process, &tally, site);
    time_range_include(&vitals->seen, time);
    if (tally.role == THREAD_ROLE_TASK) {
        follow_task(survey, &trail->stint, process, seen);
        spread(survey, vitals->in_task, time, 1);
    } else if (survey_is_own_work(survey, &tally)) {
        spread(survey, vitals->on_its_own, time, 1);
    }
    if (tally.state == STATE_GIL_WAIT && (site.is_own || tally.role == THREAD_ROLE_TASK)) {
        vitals->gil_wait_seconds += tally.seconds;
        time_range_include(&vitals->contended, time);
    }
    if (!vitals->knows_dask && tally.role != THREAD_ROLE_TASK) {
        const char *framework =
            stack_classes_find(&survey->sites.classes, seen->sample.stack).framework;
        vitals->knows_dask = framework && text_equal(framework, "Dask");
    }
    return tally;
}

static void add_sample(void *context, const struct observation *seen)
{
    if (seen->weight_ns)
        survey_add_sample(context, seen);
}

static void add_rss_interval(void *context, const struct rss_interval *level)
{
    struct survey *survey = context;
    int64_t kib = level->rss.private_kib;
    array_extend_to(&survey->processes, level->process);
    struct vitals *vitals = &survey->processes.items[level->process];
    if (kib > vitals->peak_kib) {
        vitals->peak_kib = kib;
        vitals->peak_ns = level->start_ns;
    }
    size_t last = survey_bucket_of(survey, level->end_ns);
    for (size_t i = survey_bucket_of(survey, level->start_ns); kib && i <= last; i++)
        if (!vitals->lowest[i] || (float)kib < vitals->lowest[i])
            vitals->lowest[i] = (float)kib;
}

static void add_reading(void *context, const struct reading *reading)
{
    struct survey *survey = context;
    if (reading->gauge != WIRE__GAUGE__GPU_USE || reading->process != WHOLE_NODE)
        return;
    uint32_t key[] = {reading->node, reading->device};
    uint32_t index = intern_add(&survey->device_keys, key, sizeof key);
    if (index == survey->devices.count)
        array_push(&survey->devices, (struct device){key[0], .labels = key[1]});
    struct device *device = &survey->devices.items[index];
    struct time_range time = {reading->start_ns, reading->end_ns};
    spread(survey, device->measured, time, 1);
    spread(survey, device->used, time, (double)MIN(reading->value, PER_MILLE) / PER_MILLE);
}

struct observers survey_observers(struct survey *survey)
{
    return (struct observers){survey, true, add_sample, add_rss_interval, .reading = add_reading};
}

static int by_group(const void *a, const void *b)
{
    const struct shift *first = a, *second = b;
    int order = COMPARE(first->group, second->group);
    return order ? order : COMPARE(first->process, second->process);
}

static int by_name(const void *a, const void *b)
{
    return COMPARE(((const struct task_group *)a)->name, ((const struct task_group *)b)->name);
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(*(const float *)a, *(const float *)b);
}

void survey_conclude(struct survey *survey)
{
    array_each(trail, &survey->threads) {
        end_stint(survey, &trail->stint);
        trail->stint = (struct execution){0};
    }
    array_sort(&survey->groups, by_name);
    array_sort(&survey->shifts, by_group);
    array_each(group, &survey->groups)
        array_sort(&group->durations, by_size);
    if (survey->profile->processes.count)
        array_extend_to(&survey->processes, survey->profile->processes.count - 1);
}

bool survey_take(struct survey *survey, struct error *error)
{
    struct observers observers = survey_observers(survey);
    bool is_scanned = profile_scan(survey->profile, &observers, error);
    survey_conclude(survey);
    return is_scanned;
}
