// Nodes whose threads could run and may not. That is no fault if the job itself fills the machine,
// unless it does so with native threads that compete.
#include "findings/cores.h"

#define MIN_SHARE 0.35
#define CERTAIN_SHARE 0.6
#define FULL 0.8
#define MIN_THROTTLED 0.25
#define MIN_FOREIGN_SHARE 0.4 // of the cores
#define MIN_NATIVE_SHARE 0.3  // of the processes' CPU

// Of a node, or of one process.
struct hunger {
    int64_t cpu_ns, starved_ns; // whole numbers, whose sums are the same in any order of threads
    double process_cpu_seconds; // also of the threads that are not Python's
    struct cores cores;

    // A node's are those of the limit under which most time is lost.
    double quota;           // in cores; or 0
    double throttled;       // the share of its periods
    double limited_seconds; // for which the threads under it could have run
};

static double runnable_seconds(const struct hunger *hunger)
{
    return seconds_from_ns(hunger->cpu_ns) + seconds_from_ns(hunger->starved_ns);
}

static double share_of(const struct hunger *hunger)
{
    return seconds_from_ns(hunger->starved_ns) / runnable_seconds(hunger);
}

static struct hunger *measure_processes(const struct profile *profile)
{
    struct hunger *processes = allocate(profile->processes.count, sizeof *processes);
    array_each(thread, &profile->threads) {
        processes[thread->process].cpu_ns += thread->cpu_ns;
        processes[thread->process].starved_ns += thread->starved_ns;
    }
    array_each(sum, &profile->counters) {
        if (sum->process == WHOLE_NODE ||
            profile->processes.items[sum->process].row.role == WIRE__ROLE__ENGINE)
            continue;
        struct hunger *process = &processes[sum->process];
        double value = (double)sum->mean / PER_MILLE;
        if (sum->gauge == WIRE__GAUGE__THROTTLED) {
            process->throttled = value;
        } else if (sum->gauge == WIRE__GAUGE__CPU) {
            process->process_cpu_seconds += value * seconds_from_ns(sum->length_ns);
            process->quota = (double)sum->limit / PER_MILLE;
        }
    }
    return processes;
}

// Processes with the same limit share it, unless together they got more than it gives: then each
// has its own, as in containers of one size.
static void find_limit(const struct profile *profile, const struct hunger processes[], size_t node,
                       double seconds, struct hunger *hunger)
{
    const struct hunger *worst = NULL;
    for (size_t i = 0; i < profile->processes.count; i++)
        if (profile->processes.items[i].node == node && processes[i].quota > 0 &&
            (!worst || processes[i].starved_ns > worst->starved_ns))
            worst = &processes[i];
    if (!worst)
        return;
    struct hunger alike = {0};
    for (size_t i = 0; i < profile->processes.count; i++) {
        if (profile->processes.items[i].node == node && processes[i].quota == worst->quota) {
            alike.cpu_ns += processes[i].cpu_ns;
            alike.starved_ns += processes[i].starved_ns;
        }
    }
    bool is_shared = FULL * seconds_from_ns(alike.cpu_ns) <= worst->quota * seconds;
    hunger->quota = worst->quota;
    hunger->throttled = worst->throttled;
    hunger->limited_seconds = runnable_seconds(is_shared ? &alike : worst);
}

struct cause {
    const char *text, *advice; // the second is null if it is no fault
    double saved_share;
    bool is_native;
};

static struct cause explain(struct analysis *analysis, const struct hunger *hunger, double seconds)
{
    const struct cores *cores = &hunger->cores;
    double wanted = runnable_seconds(hunger) / seconds,
           given = seconds_from_ns(hunger->cpu_ns) / seconds,
           foreign = cores->used - cores->used_by_job,
           unmet = MAX(1 - cores->used_by_job / MIN(wanted, cores->count), 0),
           native_share =
               1 - seconds_from_ns(hunger->cpu_ns) / MAX(hunger->process_cpu_seconds, 1e-9);
    if (hunger->throttled >= MIN_THROTTLED && hunger->quota > 0)
        return (struct cause){say(analysis,
                                  "a quota of %.3g cores throttles them in %.0f%% of its periods",
                                  hunger->quota, 100 * hunger->throttled),
                              "raise the CPU limit", .saved_share = unmet};
    double limited = hunger->limited_seconds / seconds;
    if (hunger->quota > 0 && hunger->quota < MIN(limited, cores->count) &&
        cores->used_by_job < FULL * cores->count)
        return (struct cause){say(analysis, "%s want %.1f cores and may use %.3g",
                                  limited < FULL * wanted ? "some of them" : "they", limited,
                                  hunger->quota),
                              "widen their affinity or limit", .saved_share = unmet};
    if (native_share >= MIN_NATIVE_SHARE && cores->used_by_job > foreign)
        return (struct cause){
            say(analysis,
                "native libraries run too many threads, such as those of BLAS or OpenMP, which "
                "take %.0f%% of the job's CPU",
                100 * native_share),
            "set OMP_NUM_THREADS so that all workers together have a thread for each core",
            native_share, true};
    if (foreign >= MIN_FOREIGN_SHARE * cores->count)
        return (struct cause){say(analysis,
                                  "processes that were not sampled use %.1f of its %.0f cores",
                                  foreign, cores->count),
                              "move those or the job elsewhere", .saved_share = unmet};
    return (struct cause){
        .text =
            say(analysis, "they want %.1f cores and get %.1f, as the job itself fills the machine",
                wanted, given)};
}

// The line at which most time passes in native code.
static struct top_line find_native_line(struct analysis *analysis)
{
    struct aggregate sums;
    struct line_sums lines = {0};
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES, .filter.states = STATE_BIT(STATE_NATIVE),
                              .by = {TALLY_LABELS}, FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct tally tally = tally_of(&sums, row);
        if (code_sites_get(&analysis->profile->sites, tally.site).is_own)
            line_sums_add(&lines, (struct line_part){tally.site, tally.group, tally.seconds});
    }
    struct top_line top = line_sums_top(&lines, &analysis->profile->sites);
    line_sums_fini(&lines);
    aggregate_fini(&sums);
    return top;
}

// Threads that wake each other often are put on one core, and wait there though another is free.
// And an idle framework's threads wait a moment each time that they wake.
static bool is_starved(const struct hunger *hunger, double seconds)
{
    double wanted = runnable_seconds(hunger) / seconds;
    bool lacks_cores = hunger->throttled >= MIN_THROTTLED || share_of(hunger) >= CERTAIN_SHARE ||
                       hunger->cores.used >= FULL * hunger->cores.count ||
                       FULL * wanted > hunger->cores.count ||
                       FULL * hunger->limited_seconds > hunger->quota * seconds;
    return lacks_cores && share_of(hunger) >= MIN_SHARE &&
           seconds_from_ns(hunger->starved_ns) >= MIN_SHARE * seconds;
}

void find_cpu_starvation(struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    struct hunger *nodes = allocate(profile->nodes.count, sizeof *nodes);
    size_t worst = 0, count = 0;
    struct cores *cores = cores_by_node(analysis);
    struct hunger *processes = measure_processes(profile);
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct hunger *node = &nodes[profile->processes.items[i].node];
        node->cpu_ns += processes[i].cpu_ns;
        node->starved_ns += processes[i].starved_ns;
        node->process_cpu_seconds += processes[i].process_cpu_seconds;
    }
    for (size_t i = 0; i < profile->nodes.count; i++) {
        nodes[i].cores = cores[i];
        double seconds = seconds_from_ns(analysis->coverage->nodes[i].covered_ns);
        if (seconds <= 0 || !is_enough(analysis, seconds_from_ns(nodes[i].starved_ns)))
            continue;
        find_limit(profile, processes, i, seconds, &nodes[i]);
        if (is_starved(&nodes[i], seconds) &&
            (!count++ || nodes[i].starved_ns > nodes[worst].starved_ns))
            worst = i;
    }
    if (count) {
        const struct hunger *hunger = &nodes[worst];
        double seconds = seconds_from_ns(analysis->coverage->nodes[worst].covered_ns);
        struct cause cause = explain(analysis, hunger, seconds);
        struct top_line line = cause.is_native ? find_native_line(analysis) : (struct top_line){0};
        struct finding *finding =
            cause.advice ? finding_add_problem(analysis, "cpu-starved", cause.saved_share * seconds)
                         : finding_add(analysis, "cpu-starved", GRAVITY_NOTE);
        finding_set_line(analysis, finding, line);
        if (cause.advice)
            finding_advise(analysis, finding, cause.advice);
        finding->node = profile->nodes.items[worst].name;
        finding->message = say(
            analysis,
            "threads on node %.255s%s wait for a CPU for %.0f%% of the time that they could run "
            "(%s): %s%s",
            finding->node, count > 1 ? say(analysis, ", the worst of %zu such nodes,", count) : "",
            100 * share_of(hunger), say_seconds(analysis, seconds_from_ns(hunger->starved_ns)),
            cause.text,
            line.amount > 0 ? say(analysis, ", mostly under %s", say_line(analysis, line.site))
                            : "");
        finding_add_figure(finding, "seconds", seconds_from_ns(hunger->starved_ns));
        finding_add_figure(finding, "share", share_of(hunger));
        finding_add_figure(finding, "cpu_seconds", seconds_from_ns(hunger->cpu_ns));
        finding_add_figure(finding, "throttled_share", hunger->throttled);
        finding_add_figure(finding, "nodes", (double)count);
    }
    free(processes);
    free(cores);
    free(nodes);
}
