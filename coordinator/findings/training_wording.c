// The parts of a finding about training.
#include "common/text.h"
#include "findings/training.h"

#define MAX_LOADERS_READ 8
#define MAX_GENERATIONS 3 // a loader may be the child of a fork server

struct finding *training_add_finding(struct training *training, const char *kind,
                                     const struct rank_steps *rank, const struct culprit *culprit,
                                     double saving_seconds)
{
    struct analysis *analysis = training->analysis;
    // The loop's own function has many causes, so there the line counts.
    uint64_t key = culprit->is_collecting            ? UINT64_MAX
                   : culprit->phase > PHASE_BACKWARD ? hash_mix(culprit->phase, 1)
                                                     : culprit->site.frame;
    if (culprit->seconds > 0 && map_get(&training->explained, key))
        return NULL;
    if (culprit->seconds > 0)
        map_put(&training->explained, key, true);
    training->saving_seconds += saving_seconds;
    double share = MIN(saving_seconds / training->seconds, 1);
    struct finding *finding = finding_add_problem(analysis, kind, saving_seconds);
    finding_set_line(analysis, finding,
                     (struct top_line){culprit->site, .amount = culprit->seconds});
    finding_add_figure(finding, "share", share);
    if (rank)
        finding_set_process(analysis, finding, rank->process);
    if (rank && rank->rank)
        cJSON_AddStringToObject(finding->evidence, "rank", rank->rank);
    return finding;
}

const char *say_rank(struct training *training, const struct rank_steps *rank)
{
    struct analysis *analysis = training->analysis;
    return rank->rank                         ? say(analysis, "rank %.20s", rank->rank)
           : training->steps.ranks.count == 1 ? "the job"
                                              : say_process(analysis, rank->process);
}

const char *say_steps(struct training *training, const struct rank_steps *rank,
                      struct time_range time)
{
    int64_t first, last;
    return !rank_steps_number(rank, time, &first, &last) ? "no step"
           : first == last
               ? say(training->analysis, "step %lld", (long long)first)
               : say(training->analysis, "steps %lld to %lld", (long long)first, (long long)last);
}

const char *say_place(struct training *training, const struct culprit *culprit)
{
    struct buffer place = {0};
    culprit_describe_place(training->analysis->profile, culprit, &place);
    const char *text = say(training->analysis, "%s", buffer_text(&place));
    buffer_fini(&place);
    return text;
}

static bool loads_for(struct profile *profile, uint32_t loader, const struct rank_steps *rank)
{
    const struct job_member *member =
        profile_find_member(profile, profile->processes.items[loader].row_id);
    if (!member || member->role != WIRE__ROLE__LOADER)
        return false;
    const struct job_member *wanted =
        rank ? profile_find_member(profile, profile->processes.items[rank->process].row_id)
             : member;
    for (int i = 0; member && member != wanted && i < MAX_GENERATIONS; i++)
        member = jobs_find(&profile->jobs, member->node, member->parent, 0);
    return member && member == wanted;
}

// Adds what the loader's main thread did for batches, and returns its whole time.
static double weigh_loader(struct profile *profile, uint32_t loader, struct time_range time,
                           step_parts *parts)
{
    struct aggregate sums;
    double seconds = 0;
    query_run(profile,
              &(struct query){FACTS_SAMPLES,
                              {time, ONLY_PROCESS(loader)},
                              {BY_THREAD_ROLE, STEP_PART_LABELS},
                              .metrics = FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        if (*aggregate_key(&sums, row) > THREAD_ROLE_MAIN)
            continue;
        struct step_part part = step_part_of(profile, &sums, row);
        struct stack_class class = stack_classes_find(&profile->sites.classes, part.stack);
        bool is_in_a_dataset =
            stack_classes_find(&profile->sites.classes, class.own).activity == ACTIVITY_LOADING;
        part.is_waiting =
            !is_in_a_dataset && part.state >= STATE_BLOCKED && class.origin == ORIGIN_PLUMBING;
        seconds += part.seconds;
        array_push(parts, part);
    }
    aggregate_fini(&sums);
    return seconds;
}

// A fork has its parent's frames, so the job's innermost line may only be the one that started it.
static const char *say_loaders(struct training *training, struct finding *finding,
                               const struct rank_steps *rank, struct time_range time)
{
    struct analysis *analysis = training->analysis;
    struct profile *profile = analysis->profile;
    step_parts parts = {0};
    size_t count = 0;
    double seconds = 0;
    for (uint32_t i = 0; i < profile->processes.count && count < MAX_LOADERS_READ; i++) {
        if (time_range_overlaps(time, profile->processes.items[i].seen) &&
            loads_for(profile, i, rank)) {
            seconds += weigh_loader(profile, i, time, &parts);
            count++;
        }
    }
    struct culprit busy = culprit_find(profile, &parts);
    array_fini(&parts);
    if (!busy.deepest || busy.total_seconds < seconds / 3)
        return count ? ", while the loader workers are mostly idle" : "";
    bool is_own = busy.seconds > 0 && busy.site.activity == ACTIVITY_LOADING;
    if (is_own)
        finding_set_line(analysis, finding, (struct top_line){busy.site, .amount = busy.seconds});
    busy.phase = PHASE_OTHER;
    return say(analysis, ", while %s loader worker%s %.0f%% of the time in %s%s",
               rank ? "its" : "their", count > 1 ? "s spend" : " spends",
               100 * (is_own ? busy.seconds : busy.total_seconds) / seconds,
               is_own ? say_place(training, &busy)
                      : say_line(analysis, (struct code_site){.frame = busy.deepest - 1}),
               is_own ? say(analysis, ", %s", culprit_activity(&busy)) : "");
}

const char *say_cause(struct training *training, struct finding *finding,
                      const struct culprit *culprit, const struct rank_steps *rank,
                      struct time_range time)
{
    bool waits_for_loaders = culprit->phase == PHASE_DATA && !state_is_running(culprit->state) &&
                             culprit->site.activity != ACTIVITY_LOADING;
    struct culprit shown = *culprit;
    if (culprit->phase == PHASE_DATA && !waits_for_loaders && !state_is_running(culprit->state))
        shown.phase = PHASE_OTHER;
    bool is_said = text_equal(finding->kind, "data-wait") && shown.phase == PHASE_DATA;
    return say(training->analysis, "in %s%s%s%s", say_place(training, culprit), is_said ? "" : ", ",
               is_said ? "" : culprit_activity(&shown),
               waits_for_loaders ? say_loaders(training, finding, rank, time) : "");
}

const char *advise_on(const struct culprit *culprit)
{
    return culprit->is_collecting
               ? "call gc.freeze() after start-up, or collect on all ranks in the same step"
           : culprit->phase == PHASE_DATA
               ? "add loader workers (num_workers), or prefetch or cache that work"
           : culprit->phase == PHASE_CHECKPOINT ? "save less often, or in the background"
           : culprit->phase == PHASE_COMPILE    ? "keep the shapes of the inputs fixed"
           : state_is_running(culprit->state)   ? "do that less often, or outside the loop"
                                                : "do that less often, or in the background";
}
