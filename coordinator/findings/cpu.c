// Nodes whose threads could run and may not: for a quota, or for want of cores.
#include "findings/rules.h"

#define MIN_SHARE 0.35
#define CERTAIN_SHARE 0.6
#define FULL 0.8
#define MIN_THROTTLED 0.25

struct hunger {
    int64_t cpu_ns, starved_ns; // whole numbers, whose sums are the same in any order of threads
    double throttled;           // the share of the periods, of the process that is most so
    double quota;               // the least of its processes', in cores; or 0
    double cores, cores_used;
};

static double runnable_seconds(const struct hunger *hunger)
{
    return seconds_from_ns(hunger->cpu_ns) + seconds_from_ns(hunger->starved_ns);
}

static double share_of(const struct hunger *hunger)
{
    return seconds_from_ns(hunger->starved_ns) / runnable_seconds(hunger);
}

static void measure(const struct profile *profile, struct hunger nodes[])
{
    array_each(thread, &profile->threads) {
        struct hunger *node = &nodes[profile->processes.items[thread->process].node];
        node->cpu_ns += thread->cpu_ns;
        node->starved_ns += thread->starved_ns;
    }
    array_each(sum, &profile->counters) {
        struct hunger *node = &nodes[sum->node];
        double value = (double)sum->mean / PER_MILLE, limit = (double)sum->limit / PER_MILLE;
        if (sum->gauge == WIRE__GAUGE__THROTTLED) {
            node->throttled = MAX(node->throttled, value);
        } else if (sum->gauge == WIRE__GAUGE__CPU && sum->process == WHOLE_NODE) {
            node->cores = limit;
            node->cores_used = value;
        } else if (sum->gauge == WIRE__GAUGE__CPU && sum->limit) {
            node->quota = node->quota > 0 ? MIN(node->quota, limit) : limit;
        }
    }
}

static const char *explain(struct analysis *analysis, const struct hunger *hunger, double seconds)
{
    double wanted = runnable_seconds(hunger) / seconds;
    double given = seconds_from_ns(hunger->cpu_ns) / seconds;
    if (hunger->throttled >= MIN_THROTTLED && hunger->quota > 0)
        return say(analysis,
                   "a quota of %.3g cores throttles them in %.0f%% of its periods; raise "
                   "the CPU limit, or run fewer threads",
                   hunger->quota, 100 * hunger->throttled);
    if (hunger->quota > 0 && hunger->quota < MIN(wanted, hunger->cores))
        return say(
            analysis,
            "they want %.1f cores and may use %.3g; widen their affinity or limit, or run fewer",
            wanted, hunger->quota);
    if (hunger->cores_used - given > MAX(given, hunger->cores / 4))
        return say(analysis,
                   "processes that were not sampled use %.1f of its %.0f cores; move those "
                   "or the job elsewhere",
                   hunger->cores_used - given, hunger->cores);
    return say(analysis,
               "they want %.1f cores and get %.1f; run fewer workers or library threads "
               "(OMP_NUM_THREADS), or let them use more cores",
               wanted, given);
}

// Threads that wake each other often are put on one core, and wait there though another is free.
// And an idle framework's threads wait a moment each time that they wake.
static bool is_starved(const struct hunger *hunger, double seconds)
{
    double wanted = runnable_seconds(hunger) / seconds;
    bool lacks_cores = hunger->throttled >= MIN_THROTTLED || share_of(hunger) >= CERTAIN_SHARE ||
                       hunger->cores_used >= FULL * hunger->cores ||
                       FULL * wanted > (hunger->quota > 0 ? hunger->quota : hunger->cores);
    return lacks_cores && share_of(hunger) >= MIN_SHARE &&
           seconds_from_ns(hunger->starved_ns) >= MIN_SHARE * seconds;
}

void find_cpu_starvation(struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    struct hunger *nodes = allocate(profile->nodes.count, sizeof *nodes);
    size_t worst = 0, count = 0;
    measure(profile, nodes);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        double seconds = seconds_from_ns(analysis->coverage->nodes[i].covered_ns);
        if (seconds > 0 && is_enough(analysis, seconds_from_ns(nodes[i].starved_ns)) &&
            is_starved(&nodes[i], seconds) &&
            (!count++ || nodes[i].starved_ns > nodes[worst].starved_ns))
            worst = i;
    }
    if (count) {
        const struct hunger *hunger = &nodes[worst];
        struct finding *finding =
            finding_add(analysis, "cpu-starved", WEIGHT_OF_CAUSE + share_of(hunger));
        finding->node = profile->nodes.items[worst].name;
        finding->message = say(
            analysis,
            "threads on node %.255s%s wait for a CPU for %.0f%% of the time that they could run "
            "(%s): "
            "%s",
            finding->node, count > 1 ? say(analysis, ", the worst of %zu such nodes,", count) : "",
            100 * share_of(hunger), say_seconds(analysis, seconds_from_ns(hunger->starved_ns)),
            explain(analysis, hunger,
                    seconds_from_ns(analysis->coverage->nodes[worst].covered_ns)));
        finding_add_figure(finding, "seconds", seconds_from_ns(hunger->starved_ns));
        finding_add_figure(finding, "share", share_of(hunger));
        finding_add_figure(finding, "cpu_seconds", seconds_from_ns(hunger->cpu_ns));
        finding_add_figure(finding, "throttled_share", hunger->throttled);
        finding_add_figure(finding, "nodes", (double)count);
    }
    free(nodes);
}
