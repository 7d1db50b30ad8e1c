// Ranks that work in step all take as long as the slowest. It is the one that does not wait where
// the others do.
#include "findings/rules.h"

#include "common/text.h"

#define MIN_SHARE 0.25
#define FACTOR 3
#define MAX_TASKS_OF_A_RANK 2

struct member {
    uint32_t process;
    const char *rank; // or null
    struct time_range span;
    double seconds;
    double waiting; // the share of those, at the place in question
};

// For how long a task or a main thread of one process waited at one line.
struct rank_wait {
    uint32_t group, site;
    bool is_for_peers; // as far as the wait itself shows
    double seconds;
};

struct waits {
    bool are_loaded;
    struct intern keys; // a group, a process and a frame
    ARRAY(struct rank_wait) list;
};

static bool is_a_wait(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = code_sites_get(analysis->sites, tally->site);
    return tally->role <= THREAD_ROLE_MAIN && site.is_own &&
           (tally->state >= STATE_BLOCKED || site.activity == ACTIVITY_COLLECTIVE);
}

// This needs every process's lines, so it is put off until there is a cohort that waits.
static void load_waits(struct analysis *analysis, uint32_t group, struct waits *waits)
{
    double seconds = 0;
    array_each(tally, &analysis->stats->tallies)
        seconds += tally->group == group && is_a_wait(analysis, tally) ? tally->seconds : 0;
    if (waits->are_loaded || !is_enough(analysis, seconds))
        return;
    waits->are_loaded = true;
    struct aggregate sums;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS, BY_PROCESS}, FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct tally tally = tally_of(&sums, row);
        struct code_site site = code_sites_get(analysis->sites, tally.site);
        if (!is_a_wait(analysis, &tally))
            continue;
        uint32_t key[] = {tally.group, aggregate_key(&sums, row)[AFTER_TALLY_LABELS], site.frame};
        uint32_t index = intern_add(&waits->keys, key, sizeof key);
        if (index == waits->list.count)
            array_push(&waits->list, (struct rank_wait){tally.group, .site = tally.site});
        waits->list.items[index].seconds += tally.seconds;
        waits->list.items[index].is_for_peers |=
            site.activity == ACTIVITY_COLLECTIVE || site.delegates;
    }
    aggregate_fini(&sums);
}

// Processes with a rank, or else those that each run one long task of a group.
struct cohort {
    uint32_t group;
    ARRAY(struct member) members;
    struct waits waits; // of all cohorts
};

static const char *rank_of(struct analysis *analysis, uint32_t process)
{
    const struct job_member *member =
        profile_find_member(analysis->profile, analysis->profile->processes.items[process].row_id);
    return member && member->rank ? say(analysis, "%.20s", member->rank) : NULL;
}

static void enlist_ranks(struct analysis *analysis, struct cohort *cohort)
{
    for (uint32_t i = 0; i < analysis->profile->processes.count; i++) {
        struct time_range seen = analysis->profile->processes.items[i].seen;
        const char *rank = rank_of(analysis, i);
        if (rank)
            array_push(&cohort->members,
                       (struct member){i, rank, seen, .seconds = time_range_seconds(seen)});
    }
}

static int by_waiting(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    int order = COMPARE(first->waiting, second->waiting);
    return order ? order : COMPARE(first->process, second->process);
}

static double seconds_waited(const struct waits *waits, uint32_t group, uint32_t process,
                             uint32_t frame, bool *is_for_peers)
{
    uint32_t key[] = {group, process, frame}, index;
    if (!intern_find(&waits->keys, key, sizeof key, &index))
        return 0;
    *is_for_peers |= waits->list.items[index].is_for_peers;
    return waits->list.items[index].seconds;
}

struct verdict {
    struct member slow, usual;
    struct code_site site;
    size_t peers;
};

static void judge_code_site(const struct analysis *analysis, struct cohort *cohort,
                            struct code_site site, struct verdict *verdict)
{
    bool is_for_peers = false;
    array_each(member, &cohort->members)
        member->waiting = seconds_waited(&cohort->waits, cohort->group, member->process, site.frame,
                                         &is_for_peers) /
                          MAX(member->seconds, 1e-9);
    array_sort(&cohort->members, by_waiting);
    const struct member *slow = cohort->members.items, *usual = slow + cohort->members.count / 2;
    // Of two, the one that waits may as well be the slow one, held up by its disk.
    if ((is_for_peers || cohort->members.count > 2) && usual->waiting >= MIN_SHARE &&
        usual->waiting >= FACTOR * slow->waiting && slow->seconds > usual->seconds / 2 &&
        is_enough(analysis, usual->waiting * usual->seconds) &&
        usual->waiting > verdict->usual.waiting)
        *verdict = (struct verdict){*slow, *usual, site, cohort->members.count - 1};
}

struct comparison {
    uint32_t group;
    double factor;
};

static double weigh(const struct analysis *analysis, const struct tally *tally, const void *context)
{
    (void)analysis;
    const struct comparison *comparison = context;
    return tally->role <= THREAD_ROLE_MAIN && tally->group == comparison->group ? comparison->factor
                                                                                : 0;
}

static void report(struct analysis *analysis, uint32_t group, const struct verdict *verdict)
{
    const struct member *slow = &verdict->slow, *usual = &verdict->usual;
    struct line_sums difference = {0};
    weigh_process(analysis, slow->process, slow->span,
                  (struct scale){weigh, .context = &(struct comparison){group, 1}}, &difference);
    weigh_process(analysis, usual->process, usual->span,
                  (struct scale){weigh, .context = &(struct comparison){group, -slow->seconds /
                                                                                   usual->seconds}},
                  &difference);
    struct top_line top = line_sums_top(&difference, analysis->sites);
    if (top.amount > 0) {
        struct finding *finding =
            finding_add_problem(analysis, "straggler", usual->waiting * usual->seconds);
        finding_advise(analysis, finding,
                       "give it no more to do than the others, or check its node");
        finding_set_process(analysis, finding, slow->process);
        finding_set_line(analysis, finding, top);
        finding->when = slow->span;
        finding->message = say(
            analysis,
            "%s holds up %zu other%s, which wait%s in %s for %.0f%% of the time, as it spends %s "
            "more in %s",
            say_process(analysis, slow->process), verdict->peers, text_plural(verdict->peers),
            verdict->peers == 1 ? "s" : "", say_line(analysis, verdict->site), 100 * usual->waiting,
            say_seconds(analysis, top.amount), say_line_and_task(analysis, top));
        if (slow->rank)
            cJSON_AddStringToObject(finding->evidence, "rank", slow->rank);
        finding_add_figure(finding, "share", usual->waiting);
        finding_add_figure(finding, "peers", (double)verdict->peers);
        finding_add_lines(analysis, finding, &difference, "seconds");
    }
    line_sums_fini(&difference);
}

// Empties the cohort. True if it had a slow member.
static bool judge(struct analysis *analysis, struct cohort *cohort)
{
    struct verdict verdict = {0};
    struct map judged = {0};
    if (cohort->members.count > 1)
        load_waits(analysis, cohort->group, &cohort->waits);
    array_each(wait, &cohort->waits.list) {
        struct code_site site = code_sites_get(analysis->sites, wait->site);
        if (cohort->members.count > 1 && wait->group == cohort->group &&
            is_enough(analysis, wait->seconds) && !map_get(&judged, site.frame)) {
            map_put(&judged, site.frame, true);
            judge_code_site(analysis, cohort, site, &verdict);
        }
    }
    if (verdict.peers)
        report(analysis, cohort->group, &verdict);
    map_fini(&judged);
    array_fini(&cohort->members);
    return verdict.peers;
}

void find_slow_ranks(struct analysis *analysis)
{
    const struct run_stats *stats = analysis->stats;
    if (analysis->trainers > 1 || analysis->has_hung)
        return;
    struct cohort cohort = {EMPTY_STRING, .members = {0}};
    enlist_ranks(analysis, &cohort);
    bool is_found = judge(analysis, &cohort);

    // They must run side by side, and for most of the run.
    double long_seconds = time_range_seconds(analysis->coverage->whole) / 3;
    for (size_t i = 0; !is_found && i < stats->workers.count; i++) {
        const struct worker_task_stats *worker = &stats->workers.items[i];
        cohort.group = worker->group;
        if (worker->count <= MAX_TASKS_OF_A_RANK && worker->seconds > long_seconds)
            array_push(&cohort.members,
                       (struct member){worker->process, rank_of(analysis, worker->process),
                                       worker->span, .seconds = worker->seconds});
        if (cohort.members.count &&
            (i + 1 == stats->workers.count || worker[1].group != worker->group))
            is_found = judge(analysis, &cohort);
    }
    intern_fini(&cohort.waits.keys);
    array_fini(&cohort.waits.list);
}
