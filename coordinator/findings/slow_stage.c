// A pipeline runs at the pace of its slowest stage. That one is always busy, while the others wait.
#include "findings/cores.h"
#include "findings/place.h"

#define MIN_SHARE 0.5
#define BUSY 0.8
#define MAX_OTHERS_BUSY 0.4
#define MIN_TASKS 4
#define MAX_THREADS 4 // a stage with more has been given them on purpose
#define FULL 0.8

// The threads of one function, or the workers of one group of tasks.
struct stage {
    uint32_t name; // of the group, if it has one
    double workers, busy_seconds;
    struct line_sums lines;
};
typedef ARRAY(struct stage) stage_list;

static struct stage *find_stage(stage_list *stages, uint32_t name)
{
    array_each(stage, stages)
        if (stage->name == name)
            return stage;
    array_push(stages, (struct stage){.name = name});
    return array_last(stages);
}

static void report(struct analysis *analysis, const struct stage *slow, const char *others,
                   double seconds)
{
    struct top_line top = line_sums_top(&slow->lines, analysis->sites);
    struct place place = {.top = top};
    struct cores cores = cores_in_all(analysis);
    if (top.amount <= 0 || !is_enough(analysis, slow->busy_seconds) ||
        cores.used_by_job >= FULL * cores.count)
        return;
    struct finding *finding = finding_add_problem(analysis, "slow-stage", seconds / 2);
    finding_set_line(analysis, finding, top);
    finding->message =
        say(analysis,
            "one stage is the pipeline's bottleneck: its %s busy for %s, mostly in %s, while %s",
            slow->workers > 1 ? say(analysis, "%.0f workers are", slow->workers) : "only worker is",
            say_share(analysis, seconds), say_place_and_caller(analysis, &place), others);
    finding->as_a_symptom = "that stage is the pipeline's bottleneck";
    finding_add_detail(analysis, finding, "the saving is for twice its workers");
    finding_advise(analysis, finding, "give that stage more workers, or less to do");
    finding_add_figure(finding, "seconds", slow->busy_seconds);
    finding_add_figure(finding, "workers", slow->workers);
    finding_add_lines(analysis, finding, &slow->lines, "seconds");
}

// Workers that run nothing but one group, beside others that run other groups.
static void find_among_tasks(struct analysis *analysis)
{
    const struct run_stats *stats = analysis->stats;
    stage_list stages = {0};
    struct stage *slow = NULL;
    double *by_process = allocate(stats->processes.count + 1, sizeof *by_process),
           others_seconds = 0;
    array_each(worker, &stats->workers)
        by_process[worker->process] += worker->seconds;
    array_each(worker, &stats->workers) {
        struct stage *stage = find_stage(&stages, worker->group);
        bool is_dedicated = worker->count >= MIN_TASKS &&
                            worker->seconds >= BUSY * by_process[worker->process] &&
                            worker->seconds >= BUSY * time_range_seconds(worker->span) &&
                            worker->seconds >= MIN_SHARE * analysis->job_seconds;
        stage->workers += is_dedicated;
        stage->busy_seconds += is_dedicated ? worker->seconds : 0;
    }
    array_each(stage, &stages)
        slow = stage->workers > 0 && (!slow || stage->busy_seconds > slow->busy_seconds) ? stage
                                                                                         : slow;
    const struct worker_task_stats *other = NULL;
    bool is_alone = slow;
    array_each(worker, &stats->workers) {
        if (!slow || worker->group == slow->name ||
            by_process[worker->process] >= MIN_SHARE * analysis->job_seconds)
            continue;
        others_seconds += worker->seconds;
        other = worker->count >= MIN_TASKS && (!other || worker->seconds > other->seconds) ? worker
                                                                                           : other;
    }
    array_each(stage, &stages)
        is_alone &= stage == slow || stage->workers <= 0;
    if (is_alone && other && others_seconds < MAX_OTHERS_BUSY * slow->busy_seconds) {
        array_each(tally, &stats->tallies)
            if (tally->group == slow->name && tally->elapsed > 0)
                line_sums_add(&slow->lines,
                              (struct line_part){tally->site, tally->group, tally->seconds});
        report(analysis, slow, "the workers of other tasks are mostly idle",
               slow->busy_seconds / slow->workers);
        line_sums_fini(&slow->lines);
    }
    free(by_process);
    array_fini(&stages);
}

static bool is_queueing(const struct analysis *analysis, const struct tally *tally)
{
    struct code_site site = site_of(analysis, tally);
    return site.is_own && site.activity == ACTIVITY_QUEUEING && site.delegates &&
           tally->state >= STATE_BLOCKED;
}

struct thread {
    double busy_seconds, queued_seconds, longest_seconds;
    uint32_t queue; // the site of its longest wait at one
};

// Threads or processes that pass work through queues.
static void find_among_threads(struct analysis *analysis)
{
    struct aggregate sums;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .by = {TALLY_LABELS, BY_THREAD}, FIELD(WALL_NS)},
              &sums);
    struct thread *threads = allocate(analysis->profile->threads.count + 1, sizeof *threads);
    for (size_t row = 0; row < sums.count; row++) {
        struct tally tally = tally_of(&sums, row);
        struct code_site site = site_of(analysis, &tally);
        struct thread *thread = &threads[aggregate_key(&sums, row)[AFTER_TALLY_LABELS]];
        if (is_queueing(analysis, &tally)) {
            thread->queued_seconds += tally.seconds;
            thread->queue = tally.seconds > thread->longest_seconds ? tally.site : thread->queue;
            thread->longest_seconds = MAX(thread->longest_seconds, tally.seconds);
        } else if (site.is_own && !code_site_is_start_up(site) &&
                   (tally.state < STATE_GIL_WAIT ||
                    (tally.state > STATE_GIL_WAIT && !site.delegates))) {
            thread->busy_seconds += tally.seconds;
        }
    }
    struct stage slow = {0};
    const struct thread *waiter = NULL;
    for (const struct thread *thread = threads; thread < threads + analysis->profile->threads.count;
         thread++) {
        slow.workers += thread->busy_seconds >= BUSY * analysis->job_seconds;
        if (thread->queued_seconds >= (1 - MAX_OTHERS_BUSY) * analysis->job_seconds &&
            thread->busy_seconds >= analysis->job_seconds / 50 &&
            (!waiter || thread->busy_seconds > waiter->busy_seconds))
            waiter = thread;
    }
    for (size_t row = 0; row < sums.count; row++) {
        struct tally tally = tally_of(&sums, row);
        if (threads[aggregate_key(&sums, row)[AFTER_TALLY_LABELS]].busy_seconds >=
                BUSY * analysis->job_seconds &&
            site_of(analysis, &tally).is_own && !is_queueing(analysis, &tally))
            line_sums_add(&slow.lines, (struct line_part){tally.site, tally.group, tally.seconds});
    }
    slow.busy_seconds = slow.lines.sum;
    if (waiter && slow.workers > 0 && slow.workers <= MAX_THREADS)
        report(analysis, &slow,
               say(analysis, "%s waits at a queue",
                   say_line(analysis, code_sites_get(analysis->sites, waiter->queue))),
               slow.busy_seconds / slow.workers);
    line_sums_fini(&slow.lines);
    free(threads);
    aggregate_fini(&sums);
}

void find_slow_stage(struct analysis *analysis)
{
    if (finding_of_kind(analysis, "straggler"))
        return;

    if (seconds_where(analysis, is_queueing) >= MIN_SHARE * analysis->job_seconds)
        find_among_threads(analysis);
    if (!finding_of_kind(analysis, "slow-stage"))
        find_among_tasks(analysis);
}
