#include "findings/rules.h"

#define MAX_JOBS 8 // that are looked at one by one; the rest are taken together

// These look at one job, and the first for a hang. Jobs share their nodes' cores, so those are
// looked at for all at once.
static rule *const causes[] = {
    find_hang,          find_training,       find_spilling,
    find_leaks,         find_memory_peak,    find_stragglers,
    find_slow_ranks,    find_gil_contention, find_held_event_loop,
    find_serialization, find_idleness,       find_gpu_starvation,
    find_hotspot,
};

// An agent may have slowed down, and the rate may have been set anew.
static double find_mean_tick(const struct profile *profile)
{
    double seconds = 0, ticks = 0;
    array_each(node, &profile->nodes) {
        seconds +=
            profile_selects_node(profile, node) ? seconds_from_ns(node->counts.stored_ns) : 0;
        ticks += profile_selects_node(profile, node) ? (double)node->counts.ticks : 0;
    }
    return seconds / MAX(ticks, 1);
}

static double sum_work(const struct analysis *analysis)
{
    double seconds = 0;
    array_each(tally, &analysis->stats->tallies)
        seconds += is_work(analysis, tally) ? tally->seconds : 0;
    return seconds;
}

static void find_causes(struct analysis *analysis)
{
    struct run_stats stats;
    struct source_lines source = {0};
    run_stats_init(&stats, analysis->profile);
    run_stats_complete(&stats, analysis->coverage);
    analysis->stats = &stats;
    analysis->source = &source;
    analysis->trainers = analysis->has_training_cause = analysis->is_spilling = 0;
    analysis->leaked_kib = 0;
    analysis->sites = &analysis->profile->sites;
    analysis->counts_waits =
        !stats.has_workers &&
        sum_work(analysis) < time_range_seconds(analysis->coverage->whole) * 3 / 4;
    analysis->work_seconds = sum_work(analysis);
    for (size_t i = 0; i < (analysis->wants_only_hangs ? 1 : COUNT_OF(causes)); i++)
        causes[i](analysis);
    analysis->stats = NULL;
    analysis->source = NULL;
    source_lines_fini(&source);
    run_stats_fini(&stats);
}

static void find_causes_in_jobs(const struct analysis *all, const bool *is_wanted, const char *name)
{
    struct findings *findings = all->findings;
    struct selection selection = all->profile->selection;
    selection.only_jobs = &all->profile->jobs;
    selection.is_job_wanted = is_wanted;
    struct profile profile;
    struct analysis analysis = *all;
    analysis.profile = &profile;
    size_t first = findings->list.count;
    if (profile_init_beside(&profile, all->profile, selection, &(struct error){0})) {
        // A job is measured against its own life, not the run's.
        profile_load_totals(&profile);
        struct coverage coverage = *all->coverage;
        coverage.whole = (struct time_range){0};
        array_each(process, &profile.processes)
            time_range_include(&coverage.whole, process->seen);
        analysis.coverage = &coverage;
        if (coverage.whole.end_ns && profile.nodes.count == coverage.count)
            find_causes(&analysis);
    }
    for (size_t i = first; i < findings->list.count; i++) {
        struct finding *finding = findings->list.items[i];
        finding->node = finding->node ? arena_text(&findings->arena, finding->node) : NULL;
        finding->job = name ? arena_text(&findings->arena, name) : NULL;
        if (name)
            finding->message = say(&analysis, "in job %.200s, %s", name, finding->message);
    }
    profile_fini(&profile);
}

// Seconds for which each job's processes were sampled. Null unless several were.
static double *measure_jobs(struct profile *profile)
{
    const struct jobs *jobs = profile_load_jobs(profile);
    if (jobs->names.count <= 2)
        return NULL;
    double *seconds = allocate(jobs->names.count, sizeof *seconds);
    size_t count = 0;
    array_each(process, &profile->processes) {
        const struct job_member *member = profile_find_member(profile, process->row_id);
        uint32_t job = member ? member->job : NO_JOB;
        count +=
            job != NO_JOB && seconds[job] == 0 && process->seen.end_ns > process->seen.start_ns;
        seconds[job] += time_range_seconds(process->seen);
    }
    if (count > 1)
        return seconds;
    free(seconds);
    return NULL;
}

static void find_causes_by_job(struct analysis *analysis)
{
    double *seconds = measure_jobs(analysis->profile);
    if (!seconds) {
        find_causes(analysis);
        return;
    }
    const struct jobs *jobs = &analysis->profile->jobs;
    bool *is_one = allocate(2 * jobs->names.count, sizeof(bool)),
         *is_left = is_one + jobs->names.count;
    for (int done = 0; done < MAX_JOBS; done++) {
        size_t longest = NO_JOB + 1;
        for (size_t job = longest; job < jobs->names.count; job++)
            longest = seconds[job] > seconds[longest] ? job : longest;
        if (!is_enough(analysis, seconds[longest]))
            break;
        is_one[longest] = true;
        find_causes_in_jobs(analysis, is_one, jobs->names.items[longest].whole);
        is_one[longest] = false;
        seconds[longest] = 0;
    }
    double left_seconds = 0;
    for (size_t job = 0; job < jobs->names.count; job++) {
        is_left[job] = seconds[job] > 0;
        left_seconds += seconds[job];
    }
    if (left_seconds > 0)
        find_causes_in_jobs(analysis, is_left, NULL);
    free(is_one);
    free(seconds);
}

static int by_weight(const void *a, const void *b)
{
    const struct finding *first = *(struct finding *const *)a,
                         *second = *(struct finding *const *)b;
    int order = COMPARE(second->weight, first->weight);
    return order ? order : COMPARE(first->number, second->number);
}

void findings_init(struct findings *findings, struct profile *profile,
                   const struct coverage *coverage, bool wants_causes)
{
    *findings = (struct findings){0};
    struct analysis analysis = {findings, profile, .coverage = coverage};
    find_deaths(&analysis);
    // The rules weigh states against each other.
    if (wants_causes && profile->selection.states == ALL_STATES) {
        analysis.tick_seconds = find_mean_tick(profile);
        profile_load_totals(profile);
        find_causes_by_job(&analysis);
        find_cpu_starvation(&analysis);
    }
    find_gaps(&analysis); // last, since reading is what finds damage
    array_sort(&findings->list, by_weight);
}

void findings_init_hangs(struct findings *findings, struct profile *profile,
                         const struct coverage *coverage)
{
    *findings = (struct findings){0};
    profile_load_totals(profile);
    find_causes_by_job(
        &(struct analysis){findings, profile, .coverage = coverage, .wants_only_hangs = true});
}

void findings_fini(struct findings *findings)
{
    array_each(finding, &findings->list)
        cJSON_Delete((*finding)->evidence);
    array_fini(&findings->list);
    arena_fini(&findings->arena);
}

bool finding_is_a_problem(const struct finding *finding)
{
    return finding->weight >= WEIGHT_OF_CAUSE;
}
