#include "query/ray_events.h"

#include "common/text.h"
#include "model/role.h"
#include "store/ray_tasks.h"
#include "store/real_clock.h"

#include <inttypes.h>
#include <string.h>

#define DRIVER_TASK_START "ffffffffffffffffffffffffffffffffffffffff" // then the job's id

struct player {
    struct profile *profile;
    struct filter filter;
    void (*take)(void *context, const struct event *event);
    void *context;
    struct map processes; // from a hash of a worker's id, or of a driver's job's, to an index + 1
    uint64_t links;
    ARRAY(struct real_clock) clocks; // by node
};

static uint64_t hash_id(const char *id)
{
    return hash_bytes(0, id, strlen(id));
}

static void index_processes(struct player *player)
{
    const struct profile *profile = player->profile;
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct process_row *row = &profile->processes.items[i].row;
        const char *key = row->role == WIRE__ROLE__RAY_DRIVER ? "ray.job" : "ray.worker";
        struct label id;
        if (!role_is_plain(row->role) &&
            labels_find(dictionary_string(&profile->dictionary, row->labels), key, &id))
            map_put(&player->processes, hash_id(id.value), i + 1);
    }
}

static bool find_process(const struct player *player, const char *id, uint32_t *process)
{
    uint64_t found = map_get(&player->processes, hash_id(id));
    *process = found - 1;
    return found;
}

static int64_t to_run_time(struct player *player, uint32_t process, int64_t real_ns)
{
    const struct profile *profile = player->profile;
    uint32_t node = profile->processes.items[process].node;
    array_extend_to(&player->clocks, node);
    if (!player->clocks.items[node].run)
        real_clock_init(&player->clocks.items[node], profile->recording, &profile->run,
                        profile->nodes.items[node].id);
    return real_clock_to_run(&player->clocks.items[node], real_ns);
}

static void describe(const struct ray_task *task, struct labels *details)
{
    char number[32];
    labels_set(details, "task_id", task->id);
    snprintf(number, sizeof number, "%" PRId64, task->attempt);
    labels_set(details, "attempt", number);
    labels_set(details, "state", task->state);
    if (*task->error)
        labels_set(details, "error", task->error);
}

// Links the task to where it was submitted, and says for how long it queued.
static void play_submission(struct player *player, const struct ray_task *task, struct event *event,
                            struct labels *details)
{
    struct event submission = {
        .kind = WIRE__EVENT_KIND__RAY_SUBMISSION, .name = task->name, .details = ""};
    const char *submitter =
        text_starts_with(task->parent, DRIVER_TASK_START) ? task->job : task->parents_worker;
    bool is_known = find_process(player, submitter, &submission.process);
    if (!task->submitted_ns)
        return;
    int64_t at_ns =
        to_run_time(player, is_known ? submission.process : event->process, task->submitted_ns);
    submission.start_ns = submission.end_ns = MIN(at_ns, event->start_ns);
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%.3f",
             seconds_from_ns(event->start_ns - submission.start_ns));
    labels_set(details, "queued_seconds", seconds);
    if (is_known && submission.start_ns >= player->filter.range.start_ns) {
        event->link = submission.link = ++player->links;
        player->take(player->context, &submission);
    }
}

// An async method stores its outputs within its execution. Here each phase ends where the next
// begins.
static void play_phases(const struct player *player, const struct ray_task *task,
                        const struct event *whole, int64_t shift_ns)
{
    static const char *const names[RAY_PHASE_COUNT] = {"deserialize arguments", "execute",
                                                       "store outputs"};
    int64_t earliest_ns = whole->start_ns;
    for (int i = 0; i < RAY_PHASE_COUNT; i++) {
        const struct time_range *phase = &task->phases[i];
        bool has_next = i + 1 < RAY_PHASE_COUNT && phase[1].start_ns;
        struct event event = {whole->process, 0,  WIRE__EVENT_KIND__RAY_PHASE,
                              names[i],       "", .link = 0};
        event.start_ns = MAX(phase->start_ns + shift_ns, earliest_ns);
        event.end_ns =
            MIN((has_next ? MIN(phase->end_ns, phase[1].start_ns) : phase->end_ns) + shift_ns,
                whole->end_ns);
        if (!phase->start_ns || event.end_ns < event.start_ns)
            continue;
        player->take(player->context, &event);
        earliest_ns = event.end_ns;
    }
}

static void play_task(void *context, const struct ray_task *task)
{
    struct player *player = context;
    struct profile *profile = player->profile;
    struct labels details = {0};
    struct event event = {
        .kind = WIRE__EVENT_KIND__RAY_TASK, .name = task->name, .details = details.text};
    if (!find_process(player, task->worker, &event.process) ||
        (player->filter.process && player->filter.process != event.process + 1))
        return;
    event.start_ns = to_run_time(player, event.process, task->whole.start_ns);
    int64_t shift_ns = event.start_ns - task->whole.start_ns;
    event.end_ns = task->whole.end_ns ? MAX(task->whole.end_ns + shift_ns, event.start_ns)
                                      : profile->run.length_ns;
    struct time_range range = player->filter.range;
    if (event.start_ns > profile->run.length_ns || event.end_ns <= range.start_ns ||
        event.start_ns >= range.end_ns || !profile_selects_event(profile, &event))
        return;
    describe(task, &details);
    play_submission(player, task, &event, &details);
    event.start_ns = MAX(event.start_ns, range.start_ns);
    event.end_ns = MIN(event.end_ns, range.end_ns);
    player->take(player->context, &event);
    play_phases(player, task, &event, shift_ns);
}

void ray_events_play(struct profile *profile, struct filter filter,
                     void (*take)(void *context, const struct event *event), void *context)
{
    if (!recording_has_ray_tasks(profile->recording))
        return;
    struct player player = {profile, filter, take, context, .links = 0};
    profile_load_totals(profile);
    index_processes(&player);
    if (player.processes.count)
        recording_read_ray_tasks(profile->recording, play_task, &player);
    map_fini(&player.processes);
    array_each(clock, &player.clocks)
        real_clock_fini(clock);
    array_fini(&player.clocks);
}
