#include "findings/standstill.h"

#include "common/text.h"
#include "json/json.h"

#include <string.h>

#define MAX_FRAMES_SHOWN 64     // the innermost
#define GLIMPSE_NS (5 * SECOND) // longer than a standby node is sampled for a hang's sake
#define LINES_OF_REAL_WORK 6    // a loop that only polls has fewer
#define STACKS_OF_REAL_WORK 24
#define STACKS_OF_A_MODEL 3
#define MIN_DISK_KIB_A_SECOND 16
#define MIN_KIB_A_SECOND 1024 // of memory, or of a node's network
#define MAX_SILENT_SECONDS 600

static struct thread_activity *find_or_add(struct standstill *standstill, struct map *numbers,
                                           uint32_t thread)
{
    const struct profile *profile = standstill->analysis->profile;
    const struct profile_thread *found = &profile->threads.items[thread];
    if (!map_get(numbers, thread)) {
        array_push(&standstill->threads,
                   (struct thread_activity){
                       thread, found->process,
                       .is_main = found->tid == profile->processes.items[found->process].row.pid});
        map_put(numbers, thread, standstill->threads.count);
    }
    return &standstill->threads.items[map_get(numbers, thread) - 1];
}

static bool is_new(struct map *seen, uint64_t key)
{
    bool is_known = map_get(seen, key);
    map_put(seen, key, true);
    return !is_known;
}

// Of the processes that were last seen within `last_seen`.
static void add_threads(struct standstill *standstill, struct time_range range,
                        struct time_range last_seen)
{
    struct analysis *analysis = standstill->analysis;
    struct profile *profile = analysis->profile;
    struct map numbers = {0}, seen = {0};
    struct aggregate sums;
    query_run(profile,
              &(struct query){FACTS_SAMPLES,
                              {.range = range},
                              {BY_THREAD, STEP_PART_LABELS},
                              .metrics = FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        int64_t end_ns = profile->processes.items[profile->threads.items[*key].process].seen.end_ns;
        if (end_ns < last_seen.start_ns || end_ns >= last_seen.end_ns)
            continue;
        struct thread_activity *activity = find_or_add(standstill, &numbers, *key);
        struct step_part part = step_part_of(profile, &sums, row);
        struct code_site site = code_sites_of_stack(&profile->sites, part.stack);
        bool waits_for_data = site.phase == PHASE_DATA && part.state >= STATE_BLOCKED;
        activity->seconds += part.seconds;
        activity->running_seconds += state_is_running(part.state) ? part.seconds : 0;
        activity->phase_seconds += site.phase ? part.seconds : 0;
        activity->own_seconds += site.is_own ? part.seconds : 0;
        activity->waiting_seconds += part.is_waiting || waits_for_data ? part.seconds : 0;
        activity->stacks += is_new(&seen, hash_mix(hash_mix(*key, 1), part.stack));
        activity->lines += site.is_own && is_new(&seen, hash_mix(hash_mix(*key, 2), site.frame));
        if (part.seconds > activity->most.seconds) {
            activity->most = part;
            activity->site = site;
            activity->wait = say_string(analysis, key[3]);
        }
    }
    aggregate_fini(&sums);
    map_fini(&numbers);
    map_fini(&seen);
}

bool standstill_has_ended(const struct standstill *standstill, uint32_t process)
{
    const struct profile_process *found = &standstill->analysis->profile->processes.items[process];
    int64_t end_ns = found->seen.end_ns;
    array_each(range, &standstill->analysis->coverage->nodes[found->node].ranges)
        if (range->start_ns < end_ns && end_ns + SECOND < range->end_ns)
            return end_ns + SECOND < standstill->window.end_ns;
    return false;
}

void standstill_init(struct standstill *standstill, struct analysis *analysis,
                     struct time_range window)
{
    *standstill = (struct standstill){analysis, .window = window};
    int64_t recent_ns = window.end_ns - GLIMPSE_NS, glimpsed_ns = 0;
    add_threads(standstill, window, (struct time_range){recent_ns, INT64_MAX});
    for (uint32_t i = 0; i < analysis->profile->processes.count; i++) {
        int64_t end_ns = analysis->profile->processes.items[i].seen.end_ns;
        if (end_ns < recent_ns && !standstill_has_ended(standstill, i))
            glimpsed_ns = MAX(glimpsed_ns, end_ns);
    }
    struct time_range glimpse = {MAX(glimpsed_ns - GLIMPSE_NS, 0), glimpsed_ns + 1};
    if (glimpsed_ns)
        add_threads(standstill, glimpse, glimpse);
    for (size_t i = standstill->threads.count; i-- > 0;)
        if (standstill_has_ended(standstill, standstill->threads.items[i].process))
            array_remove(&standstill->threads, i);
}

void standstill_fini(struct standstill *standstill)
{
    array_fini(&standstill->threads);
}

bool thread_activity_is_still(const struct thread_activity *activity)
{
    return activity->lines
               ? activity->lines == 1 && activity->own_seconds >= 0.99 * activity->seconds
               : activity->stacks == 1;
}

int64_t standstill_since_ns(const struct standstill *standstill,
                            const struct thread_activity *activity, int64_t earliest_ns)
{
    struct analysis *analysis = standstill->analysis;
    struct aggregate sums;
    int64_t arrived_ns = INT64_MAX, left_ns = earliest_ns;
    query_run(
        analysis->profile,
        &(struct query){FACTS_SAMPLES,
                        {{earliest_ns, standstill->window.end_ns}, ONLY_PROCESS(activity->process)},
                        {BY_THREAD, BY_SITE},
                        .metrics = TIME_FIELDS | FIELD(WALL_NS)},
        &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        struct time_range time = aggregate_time(&sums, row);
        if (key[0] != activity->thread)
            continue;
        if (code_sites_get(analysis->sites, key[1]).frame == activity->site.frame)
            arrived_ns = MIN(arrived_ns, time.start_ns);
        else if (time.end_ns <= standstill->window.start_ns)
            left_ns = MAX(left_ns, time.end_ns);
    }
    aggregate_fini(&sums);
    return MIN(MAX(arrived_ns, left_ns), standstill->window.end_ns);
}

static bool is_named_like_long_work(const struct profile *profile, uint32_t stack)
{
    static const char *const words[] = {"eval", "valid", "checkpoint", "ckpt", "save", "download"};
    const struct dictionary *dictionary = &profile->dictionary;
    for (; stack != EMPTY_STACK; stack = dictionary_stack(dictionary, stack).parent) {
        struct frame frame =
            dictionary_frame(dictionary, dictionary_stack(dictionary, stack).frame);
        bool is_own = profile->sites.classes.by_stack.items[stack].own == stack;
        for (size_t i = 0; is_own && i < COUNT_OF(words); i++)
            if (strcasestr(dictionary_string(dictionary, frame.function), words[i]))
                return true;
    }
    return false;
}

static bool moves_data(const struct standstill *standstill, const struct thread_activity *activity)
{
    struct profile *profile = standstill->analysis->profile;
    struct filter filter = {standstill->window, ONLY_PROCESS(activity->process)};
    struct aggregate sums;
    double seconds = time_range_seconds(standstill->window);
    query_run(profile, &(struct query){FACTS_SAMPLES, filter, .metrics = FIELD(GROWTH_KIB)}, &sums);
    bool does = aggregate_sum(&sums, FIELD_GROWTH_KIB) > MIN_KIB_A_SECOND * seconds;
    aggregate_fini(&sums);
    query_run(
        profile,
        &(struct query){FACTS_GAUGES, filter, {BY_GAUGE, BY_PROCESS}, .metrics = FIELD(INTEGRAL)},
        &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        double rate = aggregate_get(&sums, row, FIELD_INTEGRAL) / 1000 / seconds;
        if (key[0] == WIRE__GAUGE__DISK_READ || key[0] == WIRE__GAUGE__DISK_WRITE)
            does |= key[1] != WHOLE_NODE && rate > MIN_DISK_KIB_A_SECOND;
        if (key[0] == WIRE__GAUGE__NETWORK_IN || key[0] == WIRE__GAUGE__NETWORK_OUT)
            does |= activity->most.state == STATE_IO && rate > MIN_KIB_A_SECOND;
    }
    aggregate_fini(&sums);
    return does;
}

bool standstill_has_progress(const struct standstill *standstill,
                             const struct thread_activity *activity, double seconds)
{
    bool looks_like_work =
        activity->site.phase >= PHASE_CHECKPOINT ||
        is_named_like_long_work(standstill->analysis->profile, activity->most.stack);
    bool runs_a_model = activity->running_seconds > activity->seconds / 10 &&
                        activity->phase_seconds > activity->seconds / 10 &&
                        activity->stacks - activity->lines >= STACKS_OF_A_MODEL &&
                        activity->site.phase != PHASE_COLLECTIVE;
    return (looks_like_work && (seconds < MAX_SILENT_SECONDS || activity->stacks > 1)) ||
           runs_a_model || activity->lines >= LINES_OF_REAL_WORK ||
           activity->stacks >= STACKS_OF_REAL_WORK || moves_data(standstill, activity);
}

struct finding *standstill_add_hang(const struct standstill *standstill, int64_t since_ns,
                                    const struct thread_activity *culprit)
{
    struct analysis *analysis = standstill->analysis;
    struct finding *finding = finding_add(analysis, "hang", GRAVITY_HANG);
    finding_set_process(analysis, finding, culprit->process);
    finding_set_line(analysis, finding, (struct top_line){culprit->site, .amount = 1});
    finding->when = (struct time_range){since_ns, standstill->window.end_ns};
    finding_add_figure(finding, "seconds", time_range_seconds(finding->when));
    char clock[32];
    time_t since = (analysis->profile->run.started_real_ns + since_ns) / SECOND;
    strftime(clock, sizeof clock, "%T %Z", localtime_r(&since, &(struct tm){0}));
    finding->message = say(analysis, "the job has hung since %s (for at least %s)", clock,
                           say_seconds(analysis, time_range_seconds(finding->when)));
    analysis->has_hung = true;
    return finding;
}

const char *say_activity(struct analysis *analysis, const struct thread_activity *activity)
{
    const struct dictionary *dictionary = &analysis->profile->dictionary;
    struct stack_classes *classes = &analysis->profile->sites.classes;
    struct code_site site = activity->site;
    uint32_t stack = activity->most.stack;
    const char *line = say_line(analysis, site);
    if (site.phase == PHASE_COLLECTIVE) {
        while (stack_classes_find(classes, dictionary_stack(dictionary, stack).parent).phase ==
               PHASE_COLLECTIVE)
            stack = dictionary_stack(dictionary, stack).parent;
        struct frame frame =
            dictionary_frame(dictionary, dictionary_stack(dictionary, stack).frame);
        return say(analysis, "in %s in %s", say_string(analysis, frame.function), line);
    }
    bool calls_the_phase =
        !stack_classes_find(classes, stack_classes_find(classes, stack).own).phase;
    if (calls_the_phase && site.phase == PHASE_DATA)
        return say(analysis, "waiting for data in %s", line);
    if (calls_the_phase && site.phase == PHASE_BACKWARD)
        return say(analysis, "in backward in %s", line);
    enum state state = activity->most.state;
    const char *callee = say_string(analysis, site.callee);
    // A fork has its parent's frames, down to the line that started it.
    if (text_ends_with(callee, "Process.start"))
        return say(analysis, "in %s, past the job's own code",
                   say_line(analysis, (struct code_site){
                                          .frame = dictionary_stack(dictionary, stack).frame}));
    return state_is_running(state)          ? say(analysis, "spinning or computing in %s", line)
           : state == STATE_SLEEP           ? say(analysis, "asleep in %s", line)
           : state == STATE_LOCK && *callee ? say(analysis, "in %s in %s", callee, line)
           : state == STATE_LOCK            ? say(analysis, "waiting for a lock in %s", line)
           : text_equal(activity->wait, state_name(STATE_BLOCKED))
               ? say(analysis, "blocked or stopped in %s", line)
               : say(analysis, "blocked (%s) in %s", activity->wait, line);
}

cJSON *hang_add_group(struct analysis *analysis, struct finding *finding,
                      const struct thread_activity *activity)
{
    const struct dictionary *dictionary = &analysis->profile->dictionary;
    cJSON *groups = cJSON_GetObjectItem(finding->evidence, "groups"),
          *group = json_add_object(groups ? groups
                                          : cJSON_AddArrayToObject(finding->evidence, "groups")),
          *frames = cJSON_AddArrayToObject(group, "stack");
    cJSON_AddStringToObject(group, "where", say_activity(analysis, activity));
    struct buffer text = {0};
    uint32_t stack = activity->most.stack;
    for (int depth = 0; stack && depth < MAX_FRAMES_SHOWN; depth++) {
        buffer_truncate(&text, 0);
        dictionary_describe_frame(dictionary, dictionary_stack(dictionary, stack).frame, &text);
        cJSON_InsertItemInArray(frames, 0, cJSON_CreateString(buffer_text(&text)));
        stack = dictionary_stack(dictionary, stack).parent;
    }
    buffer_fini(&text);
    return group;
}
