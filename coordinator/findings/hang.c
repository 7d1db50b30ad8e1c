// Ranks that wait for one that will not come.
#include "findings/standstill.h"

#include "common/text.h"
#include "query/deaths.h"

#include <string.h>

#define WINDOW_NS (15 * SECOND)
#define TEARDOWN_NS (5 * SECOND) // of a job that was ended because it hung
#define MIN_SECONDS_WITHOUT_STEPS 30
#define USUAL_STEPS 10 // in whose time one must end
#define MAX_LOOKBACK_NS HOUR
#define MAX_RANKS_NAMED 8
#define MAX_GROUPS_NAMED 3

struct member {
    const struct thread_activity *activity;
    const char *rank;               // or null
    const struct rank_steps *steps; // or null
    uint64_t place;
    size_t group_size; // of those at that place
    bool is_stuck;     // in a wait for others
};

struct hang {
    const struct standstill *standstill;
    struct analysis *analysis;
    ARRAY(struct member) members;
    struct steps steps;
    uint32_t job;
};

static const struct job_member *listing_of(struct profile *profile, uint32_t process)
{
    return profile_find_member(profile, profile->processes.items[process].row_id);
}

static bool is_a_loader(struct profile *profile, uint32_t process)
{
    const struct job_member *listed = listing_of(profile, process);
    return listed && listed->role == WIRE__ROLE__LOADER;
}

// How surely it is the thread that trains.
static double fitness_of(const struct thread_activity *activity)
{
    return (4 * activity->phase_seconds + 2 * activity->own_seconds) / activity->seconds +
           activity->is_main;
}

static void enlist(struct hang *hang)
{
    struct profile *profile = hang->analysis->profile;
    struct intern processes = {0};
    array_each(activity, &hang->standstill->threads) {
        const struct job_member *listed = listing_of(profile, activity->process);
        const char *rank = listed ? listed->rank : NULL;
        if (is_a_loader(profile, activity->process) || (!rank && activity->phase_seconds <= 0))
            continue;
        size_t index = intern_add(&processes, &activity->process, sizeof activity->process);
        array_extend_to(&hang->members, index);
        struct member *member = &hang->members.items[index];
        if (!member->activity || fitness_of(activity) > fitness_of(member->activity))
            *member = (struct member){activity, .rank = rank};
        hang->job = listed ? listed->job : hang->job;
    }
    intern_fini(&processes);
}

// The largest group that is stuck comes first. Of two alike, one in a collective of its own is
// likelier to be the victim than one in backward.
static int by_group(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    int order = COMPARE(second->is_stuck, first->is_stuck);
    order = order ? order : COMPARE(second->group_size, first->group_size);
    order = order ? order
                  : COMPARE(second->activity->site.phase == PHASE_COLLECTIVE,
                            first->activity->site.phase == PHASE_COLLECTIVE);
    order = order ? order
                  : COMPARE(second->activity->site.phase == PHASE_BACKWARD,
                            first->activity->site.phase == PHASE_BACKWARD);
    order = order ? order : COMPARE(first->place, second->place);
    return order ? order
                 : strverscmp(first->rank ? first->rank : "", second->rank ? second->rank : "");
}

static void group(struct hang *hang)
{
    struct map sizes = {0};
    array_each(member, &hang->members) {
        const struct thread_activity *activity = member->activity;
        // Nodes may have the file in different folders.
        struct frame frame =
            dictionary_frame(&hang->analysis->profile->dictionary, activity->site.frame);
        member->is_stuck = thread_activity_is_still(activity) &&
                           activity->waiting_seconds >= 0.9 * activity->seconds;
        member->place =
            hash_mix(hash_mix(hash_mix(frame.function, frame.line), activity->site.callee),
                     member->is_stuck);
        map_put(&sizes, member->place, map_get(&sizes, member->place) + 1);
    }
    array_each(member, &hang->members)
        member->group_size = map_get(&sizes, member->place);
    array_sort(&hang->members, by_group);
    map_fini(&sizes);
}

// How long the job may go without a step, by its own past. A first step is no guide.
static double find_patience(const struct hang *hang, int64_t *last_step_ns)
{
    double seconds =
        hang->steps.ranks.count ? seconds_from_ns(WINDOW_NS) : MIN_SECONDS_WITHOUT_STEPS;
    array_each(rank, &hang->steps.ranks) {
        seconds = MAX(seconds, USUAL_STEPS * rank->median_seconds);
        for (size_t i = 1; i < rank->steps.count; i++)
            seconds = MAX(seconds, 2 * step_seconds(&rank->steps.items[i]));
        *last_step_ns = MAX(*last_step_ns, rank->time.end_ns);
    }
    return seconds;
}

// During a run, a standby node that was at work a while ago can be asked again.
static bool is_outdated(const struct hang *hang, const struct member *member)
{
    return hang->analysis->wants_only_hangs &&
           hang->analysis->profile->processes.items[member->activity->process].seen.end_ns <
               hang->standstill->window.start_ns;
}

static bool has_progress(const struct hang *hang, double seconds)
{
    array_each(member, &hang->members)
        if (!member->is_stuck && !is_outdated(hang, member) &&
            standstill_has_progress(hang->standstill, member->activity, seconds))
            return true;
    array_each(activity, &hang->standstill->threads)
        if (activity->is_main && is_a_loader(hang->analysis->profile, activity->process) &&
            standstill_has_progress(hang->standstill, activity, seconds))
            return true;
    return false;
}

static const char *say_ranks(const struct hang *hang, const struct member *first)
{
    struct analysis *analysis = hang->analysis;
    size_t count = first->group_size;
    if (!first->rank)
        return count > 1 ? say(analysis, "%zu processes", count)
                         : say_process(analysis, first->activity->process);
    if (count > MAX_RANKS_NAMED)
        return say(analysis, "%zu ranks", count);
    const char *text = count > 1 ? "ranks " : "rank ";
    for (size_t i = 0; i < count; i++)
        text = say(analysis, "%s%s%.20s", text,
                   !i              ? ""
                   : i + 1 < count ? ", "
                                   : " and ",
                   first[i].rank ? first[i].rank : "?");
    return text;
}

static int64_t step_under_way(const struct member *member)
{
    const struct step *last = member->steps ? array_last(&member->steps->steps) : NULL;
    return last ? last->number + last->count : -1;
}

static const char *say_group(const struct hang *hang, const struct member *first)
{
    struct analysis *analysis = hang->analysis;
    int64_t step = step_under_way(first);
    bool is_odd_one = first != hang->members.items && first->group_size == 1;
    return say(analysis, "%s %s %s%s",
               is_odd_one ? say_process(analysis, first->activity->process)
                          : say_ranks(hang, first),
               first->group_size > 1 ? "are" : "is", say_activity(analysis, first->activity),
               step >= 0 && step != step_under_way(hang->members.items)
                   ? say(analysis, ", at step %lld", (long long)step)
                   : "");
}

static const char *say_end(struct analysis *analysis, uint32_t process)
{
    struct deaths deaths;
    struct buffer cause = {0};
    deaths_init(&deaths, analysis->profile);
    array_each(death, &deaths.list) {
        uint32_t index;
        if (deaths_find_process(analysis->profile, death, &index) && index == process)
            death_describe_cause(death, &cause);
    }
    const char *text =
        cause.size ? say(analysis, "has died (%s)", buffer_text(&cause)) : "has exited";
    buffer_fini(&cause);
    deaths_fini(&deaths);
    return text;
}

static bool has_member(const struct hang *hang, const char *rank)
{
    array_each(member, &hang->members)
        if (member->rank && text_equal(member->rank, rank))
            return true;
    return false;
}

// A rank that has ended, and that no other process has taken the place of.
static const char *say_ended_rank(const struct hang *hang, struct finding *finding)
{
    struct analysis *analysis = hang->analysis;
    for (uint32_t i = analysis->profile->processes.count; i-- > 0;) {
        const struct job_member *listed = listing_of(analysis->profile, i);
        if (!listed || !listed->rank || !standstill_has_ended(hang->standstill, i) ||
            has_member(hang, listed->rank))
            continue;
        finding_set_process(analysis, finding, i);
        cJSON_DeleteItemFromObject(finding->evidence, "rank");
        cJSON_AddStringToObject(finding->evidence, "rank", listed->rank);
        return say(analysis, "%s %s", say_process(analysis, i), say_end(analysis, i));
    }
    return NULL;
}

static const char *say_stuck_loader(const struct hang *hang)
{
    struct profile *profile = hang->analysis->profile;
    array_each(activity, &hang->standstill->threads) {
        uint32_t own = stack_classes_find(&profile->sites.classes, activity->most.stack).own;
        if (activity->is_main && is_a_loader(profile, activity->process) &&
            stack_classes_find(&profile->sites.classes, own).activity == ACTIVITY_LOADING)
            return say(hang->analysis, "; %s is %s", say_process(hang->analysis, activity->process),
                       say_activity(hang->analysis, activity));
    }
    return "";
}

static size_t count_unseen(const struct hang *hang)
{
    const struct profile *profile = hang->analysis->profile;
    size_t count = 0;
    array_each(listed, &profile->jobs.members)
        count += listed->job == hang->job && listed->rank && listed->process.is_alive &&
                 !listed->process.is_sampled && !has_member(hang, listed->rank);
    return count;
}

static void add_groups(const struct hang *hang, struct finding *finding)
{
    for (const struct member *first = hang->members.items; first <= array_last(&hang->members);
         first += first->group_size) {
        cJSON *ranks = cJSON_AddArrayToObject(
            hang_add_group(hang->analysis, finding, first->activity), "ranks");
        for (size_t i = 0; i < first->group_size; i++)
            if (first[i].rank)
                cJSON_AddItemToArray(ranks, cJSON_CreateString(first[i].rank));
    }
}

static void report(const struct hang *hang, int64_t since_ns)
{
    struct analysis *analysis = hang->analysis;
    const struct member *first = hang->members.items, *last = array_last(&hang->members),
                        *odd = last->place == first->place ? first : last - last->group_size + 1;
    struct finding *finding = standstill_add_hang(hang->standstill, since_ns, odd->activity);
    if (odd != first && odd->rank)
        cJSON_AddStringToObject(finding->evidence, "rank", odd->rank);
    int64_t step = step_under_way(first);
    if (step >= 0)
        finding_add_figure(finding, "step", (double)step);
    add_groups(hang, finding);

    const char *ended = say_ended_rank(hang, finding), *others = ended;
    for (size_t named = 0; named < MAX_GROUPS_NAMED && last->place != first->place; named++) {
        last -= last->group_size;
        others = say(analysis, "%s%s%s", others ? others : "", others ? ", and " : "",
                     say_group(hang, last + 1));
    }
    size_t unseen = count_unseen(hang);
    finding->message = say(
        analysis, "%s%s: %s%s%s%s%s", finding->message,
        step >= 0 ? say(analysis, ", at step %lld", (long long)step) : "", say_group(hang, first),
        others ? ", but " : "", others ? others : "", say_stuck_loader(hang),
        unseen ? say(analysis, "; %zu more rank%s could not be seen", unseen, text_plural(unseen))
               : "");
    finding_advise(analysis, finding,
                   ended ? "restart the job, and see why it ended"
                   : odd->activity->site.phase == PHASE_DATA ? "see what the loader waits for"
                   : odd == first
                       ? "no rank that was seen is elsewhere, so check the network and the GPUs"
                   : odd->is_stuck ? "make every rank call the same collectives, in the same order"
                                   : "see what keeps it there");
}

static bool find_stuck_ranks(const struct standstill *standstill)
{
    struct hang hang = {standstill, .analysis = standstill->analysis};
    enlist(&hang);
    group(&hang);
    bool has_hung = false;
    if (hang.members.count && hang.members.items->is_stuck) {
        steps_init(&hang.steps, hang.analysis->profile);
        int64_t end_ns = standstill->window.end_ns, since_ns = MAX(end_ns - MAX_LOOKBACK_NS, 0);
        int64_t last_step_ns = 0;
        double patience = find_patience(&hang, &last_step_ns);
        since_ns = last_step_ns ? last_step_ns : since_ns;
        // One that was only glimpsed cannot say for how long it has been there.
        const struct member *witness = hang.members.items;
        array_each(member, &hang.members) {
            member->steps = steps_find_rank(&hang.steps, member->activity->thread);
            if (member->is_stuck && member->activity->seconds > witness->activity->seconds + 1)
                witness = member;
        }
        if (since_ns < standstill->window.start_ns)
            since_ns = standstill_since_ns(standstill, witness->activity, since_ns);
        double seconds = seconds_from_ns(end_ns - since_ns);
        has_hung = seconds >= patience && !has_progress(&hang, seconds);
        if (has_hung)
            report(&hang, since_ns);
    }
    steps_fini(&hang.steps);
    array_fini(&hang.members);
    return has_hung;
}

// Reading the last seconds of every node is costly, and the sums rule most jobs out.
static bool may_have_hung(const struct analysis *analysis)
{
    double seconds = 0;
    array_each(tally, &analysis->stats->tallies) {
        struct code_site site = code_sites_get(analysis->sites, tally->site);
        if ((site.phase >= PHASE_BACKWARD && site.phase <= PHASE_COLLECTIVE) ||
            (site.is_own && (tally->state == STATE_LOCK || tally->state == STATE_BLOCKED)))
            seconds += tally->seconds;
    }
    return seconds >= seconds_from_ns(WINDOW_NS);
}

// A launcher outlives its ranks.
static int64_t find_end(struct analysis *analysis)
{
    struct profile *profile = analysis->profile;
    int64_t end_ns = 0, ranks_end_ns = 0;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct job_member *listed = listing_of(profile, i);
        end_ns = MAX(end_ns, profile->processes.items[i].seen.end_ns);
        if (listed && listed->rank)
            ranks_end_ns = MAX(ranks_end_ns, profile->processes.items[i].seen.end_ns);
    }
    return ranks_end_ns ? ranks_end_ns : end_ns;
}

static bool ended_badly(struct analysis *analysis, int64_t end_ns)
{
    struct deaths deaths;
    bool did = false;
    deaths_init(&deaths, analysis->profile);
    array_each(death, &deaths.list)
        did |= llabs(death->time_ns - end_ns) < TEARDOWN_NS;
    deaths_fini(&deaths);
    return did;
}

void find_hang(struct analysis *analysis)
{
    if (!may_have_hung(analysis))
        return;
    int64_t end_ns = find_end(analysis);
    for (int tries = 1 + ended_badly(analysis, end_ns); tries-- && end_ns > WINDOW_NS;
         end_ns -= TEARDOWN_NS) {
        struct standstill standstill;
        standstill_init(&standstill, analysis, (struct time_range){end_ns - WINDOW_NS, end_ns});
        bool is_found = find_stuck_ranks(&standstill) || find_deadlock(&standstill);
        standstill_fini(&standstill);
        if (is_found)
            return;
    }
}
