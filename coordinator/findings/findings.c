#include "findings/verdict.h"

#include "common/text.h"

#define MAX_JOBS 8 // that are looked at one by one; the rest are taken together

// These look at one job, and the first for a hang. A rule may defer to those before it. Jobs share
// their nodes' cores, so those are looked at for all at once.
static const struct {
    rule *find;
    bool is_blind_to_steps; // what it would say of a training loop, the steps say better
} causes[] = {
    {find_hang, false},           {find_training, false},       {find_spilling, false},
    {find_leaks, false},          {find_memory_peak, false},    {find_gpu_starvation, false},
    {find_slow_ranks, false},     {find_stragglers, true},      {find_held_event_loop, true},
    {find_lock_contention, true}, {find_gil_contention, true},  {find_collector, true},
    {find_serialization, true},   {find_small_tasks, true},     {find_row_wise_work, true},
    {find_slowing_work, true},    {find_repeated_set_up, true}, {find_slow_stage, true},
    {find_serial_tasks, true},    {find_idleness, true},        {find_start_up, true},
    {find_serial_waits, true},    {find_hotspot, true},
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

static void find_causes(struct analysis *analysis)
{
    struct run_stats stats;
    struct source_lines source = {0};
    run_stats_init(&stats, analysis->profile);
    run_stats_complete(&stats, analysis->coverage);
    analysis->stats = &stats;
    analysis->source = &source;
    analysis->trainers = analysis->is_mostly_steps = analysis->is_spilling = 0;
    analysis->leaked_kib = 0;
    analysis->sites = &analysis->profile->sites;
    analysis->counts_waits =
        !stats.has_workers &&
        seconds_where(analysis, is_work) < time_range_seconds(analysis->coverage->whole) * 3 / 4;
    analysis->work_seconds = seconds_where(analysis, is_work);
    analysis->job_seconds = time_range_seconds(stats.whole);
    array_each(tally, &stats.tallies)
        analysis->job_seconds -=
            code_site_is_start_up(site_of(analysis, tally)) ? tally->elapsed : 0;
    analysis->job_seconds = MAX(analysis->job_seconds, analysis->tick_seconds);
    analysis->first_finding = analysis->findings->list.count;
    for (size_t i = 0; i < (analysis->wants_only_hangs ? 1 : COUNT_OF(causes)); i++)
        if (!causes[i].is_blind_to_steps || !(analysis->is_mostly_steps || analysis->has_hung))
            causes[i].find(analysis);
    verdict_merge(analysis);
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

// Only if several have findings: a launcher is often a job of its own.
static void name_jobs(struct analysis *analysis)
{
    const char *first = NULL;
    bool are_several = analysis->wants_only_hangs;
    array_each(finding, &analysis->findings->list) {
        first = first ? first : (*finding)->job;
        are_several |= (*finding)->job && !text_equal((*finding)->job, first);
    }
    array_each(finding, &analysis->findings->list)
        if (are_several && (*finding)->job)
            (*finding)->message =
                say(analysis, "in job %.200s, %s", (*finding)->job, (*finding)->message);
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
    name_jobs(analysis);
    free(is_one);
    free(seconds);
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
    verdict_finish(&analysis);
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
