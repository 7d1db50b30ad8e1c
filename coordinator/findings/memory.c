// Private memory that keeps growing, or that reaches a high peak.
#include "findings/rules.h"

#include "findings/retained_memory.h"
#include "query/scan.h"

#include <math.h>

#define MIN_PEAK_RISE_KIB (256.0 * KIB)
#define MIN_LEAK_KIB (32.0 * KIB)
#define MIN_LEAK_SECONDS 3
#define LEAK_STEPS 4
#define DANGEROUS_SHARE 0.8
#define WEIGHT_OF_PEAK 0.9

struct suspect {
    uint32_t process;
    struct time_range when;
    double from_kib, to_kib;
};

struct limit {
    double kib; // 0 if unknown
    const char *name;
    bool is_near;
};

static struct limit find_limit(const struct profile *profile, uint32_t index)
{
    const struct profile_process *process = &profile->processes.items[index];
    struct limit limit = {.name = "the node's"};
    array_each(sum, &profile->counters) {
        if (sum->gauge == WIRE__GAUGE__MEMORY && sum->node == process->node) {
            limit.kib = (double)sum->limit;
            limit.is_near = (double)sum->peak > DANGEROUS_SHARE * limit.kib &&
                            (double)process->peak.private_kib > limit.kib / 20;
        }
    }
    double own_kib = (double)process->peak.limit_kib;
    if (own_kib > 0 && (limit.kib <= 0 || own_kib < limit.kib))
        limit = (struct limit){own_kib, "its limit of",
                               (double)process->peak_resident_kib > DANGEROUS_SHARE * own_kib};
    return limit;
}

// The least that the process holds from each bucket on, which leaves out all that it frees again.
// Its last moments do not count, since a process frees everything as it ends.
static size_t find_floors(const struct process_series *series, float floors[BUCKETS], size_t *first)
{
    size_t last = BUCKETS - 1;
    for (*first = 0; *first < last && !series->lowest[*first];)
        ++*first;
    while (last > *first && !series->lowest[last])
        last--;
    last -= MIN(last - *first, 2);
    floors[last] = series->lowest[last];
    for (size_t i = last; i-- > *first;)
        floors[i] = series->lowest[i] > 0 ? MIN(series->lowest[i], floors[i + 1]) : floors[i + 1];
    return last;
}

// The floor must rise in each of several equal steps, up to nearly the end. What came in the first
// quarter may be the job's start.
static bool is_leaking(const struct analysis *analysis, struct suspect *suspect)
{
    float floors[BUCKETS];
    size_t first,
        last = find_floors(&analysis->stats->processes.items[suspect->process], floors, &first);
    size_t length = last - first;
    first += length / 4;
    while (first < last && floors[first + 1] - floors[first] < KIB / 8.0 &&
           last - first > length / 2)
        first++;
    while (last > first && floors[last] - floors[last - 1] < KIB / 8.0 && last - first > length / 2)
        last--;
    suspect->when = (struct time_range){bucket_time(analysis, first).start_ns,
                                        bucket_time(analysis, last).start_ns};
    suspect->from_kib = floors[first];
    suspect->to_kib = floors[last];
    double rise_kib = suspect->to_kib - suspect->from_kib;
    for (size_t step = 0; step < LEAK_STEPS; step++)
        if (floors[first + (last - first) * (step + 1) / LEAK_STEPS] -
                floors[first + (last - first) * step / LEAK_STEPS] <
            rise_kib / LEAK_STEPS / 3)
            return false;
    return rise_kib >= MAX(MIN_LEAK_KIB, suspect->from_kib / 10) &&
           time_range_seconds(suspect->when) >= MIN_LEAK_SECONDS;
}

// From the last time that the process was nearly as small as ever before its peak.
static struct suspect find_ascent(const struct analysis *analysis, uint32_t process)
{
    const struct process_series *series = &analysis->stats->processes.items[process];
    double peak_kib = (double)analysis->profile->processes.items[process].peak.private_kib;
    size_t top = series->peak_bucket;
    struct suspect suspect = {process, {0, bucket_time(analysis, top).end_ns}, peak_kib, peak_kib};
    for (size_t i = 0; i <= top; i++)
        if (series->lowest[i] > 0)
            suspect.from_kib = MIN(suspect.from_kib, series->lowest[i]);
    for (size_t i = 0; i <= top; i++)
        if (series->lowest[i] > 0 &&
            series->lowest[i] - suspect.from_kib <= (suspect.to_kib - suspect.from_kib) / 20)
            suspect.when.start_ns = bucket_time(analysis, i).start_ns;
    return suspect;
}

static struct finding *add_finding(struct analysis *analysis, const struct suspect *suspect,
                                   const struct line_sums *sums, struct limit limit, double weight)
{
    struct finding *finding =
        finding_add(analysis, "memory", limit.is_near ? WEIGHT_OF_DANGER : weight);
    finding_set_process(analysis, finding, suspect->process);
    finding_set_line(analysis, finding, line_sums_top(sums, analysis->sites));
    finding->when = suspect->when;
    finding_add_figure(
        finding, "peak_bytes",
        (double)analysis->profile->processes.items[suspect->process].peak.private_kib * KIB);
    finding_add_figure(finding, "added_bytes", (suspect->to_kib - suspect->from_kib) * KIB);
    if (limit.kib > 0)
        finding_add_figure(finding, "limit_bytes", limit.kib * KIB);
    finding_add_lines(analysis, finding, sums, "bytes");
    return finding;
}

static bool report_leak(struct analysis *analysis, const struct suspect *suspect,
                        const struct line_sums *sums)
{
    double rise_kib = suspect->to_kib - suspect->from_kib;
    if (sums->sum / KIB < rise_kib / 2)
        return false;
    double rate = rise_kib / time_range_seconds(suspect->when);
    struct limit limit = find_limit(analysis->profile, suspect->process);
    struct finding *finding = add_finding(analysis, suspect, sums, limit, WEIGHT_OF_CAUSE + 0.5);
    finding->message = say(analysis,
                           "%s grows steadily by %s a minute, to %s so far, most of it from around "
                           "%s%s; see what keeps "
                           "those objects alive",
                           say_process(analysis, suspect->process), say_memory(analysis, 60 * rate),
                           say_memory(analysis, suspect->to_kib),
                           say_line_and_task(analysis, line_sums_top(sums, analysis->sites)),
                           limit.kib > suspect->to_kib
                               ? say(analysis, ", and would alone fill %s %s in %s", limit.name,
                                     say_memory(analysis, limit.kib),
                                     say_seconds(analysis, (limit.kib - suspect->to_kib) / rate))
                               : "");
    finding_add_figure(finding, "leak_bytes_per_second", rate * KIB);
    return true;
}

static bool report_peak(struct analysis *analysis, const struct suspect *suspect,
                        const struct line_sums *sums, int64_t task_kib)
{
    struct limit limit = find_limit(analysis->profile, suspect->process);
    double held_kib = sums->sum / KIB;
    if (!limit.is_near && held_kib < MAX(MIN_PEAK_RISE_KIB, suspect->to_kib / 3))
        return false;
    struct top_line top = line_sums_top(sums, analysis->sites);
    // Each task is taken to have a process of its own, which holds as much else as this one did.
    double each_kib = top.group
                          ? MIN(suspect->to_kib, suspect->to_kib - held_kib + (double)task_kib)
                          : suspect->to_kib;
    double fitting = floor(limit.kib / MAX(each_kib, 1));
    struct finding *finding = add_finding(analysis, suspect, sums, limit, WEIGHT_OF_PEAK);
    finding->message =
        say(analysis, "%s peaks at %s%s%s; work on smaller pieces, or free each before the next",
            say_process(analysis, suspect->process), say_memory(analysis, suspect->to_kib),
            top.amount / KIB > suspect->to_kib / 20
                ? say(analysis, ", %s of it from %s", say_memory(analysis, top.amount / KIB),
                      say_line_and_task(analysis, top))
                : ", nearly all of it from before sampling began",
            limit.kib > 0
                ? say(analysis, ", so %s %s has room for %.0f such %s%s", limit.name,
                      say_memory(analysis, limit.kib), fitting, top.group ? "task" : "process",
                      fitting == 1 ? ""
                      : top.group  ? "s"
                                   : "es")
                : "");
    if (limit.kib > 0)
        finding_add_figure(finding, "fit", fitting);
    return true;
}

struct summit {
    int64_t kib, time_ns;
};

static void climb(void *context, uint32_t process, struct time_range time, struct rss rss)
{
    (void)process;
    struct summit *summit = context;
    *summit =
        rss.private_kib > summit->kib ? (struct summit){rss.private_kib, time.start_ns} : *summit;
}

// What is freed after the peak, within its bucket, must not count.
static void end_at_the_peak(struct analysis *analysis, struct suspect *suspect)
{
    struct summit summit = {0};
    struct time_range bucket =
        bucket_time(analysis, analysis->stats->processes.items[suspect->process].peak_bucket);
    profile_scan(analysis->profile, &(struct scan){{bucket, ONLY_PROCESS(suspect->process)},
                                                   .is_a_step = true,
                                                   &summit,
                                                   .rss = climb});
    if (summit.kib)
        suspect->when.end_ns = summit.time_ns + analysis->profile->run.nominal_period_ns;
}

static double rise_of(const struct suspect *suspect)
{
    return suspect->to_kib - suspect->from_kib;
}

void find_memory(struct analysis *analysis)
{
    struct run_stats *stats = analysis->stats;
    struct suspect leak = {0}, peak = {0};
    bool is_peak_near_limit = false;
    for (uint32_t process = 0; process < stats->processes.count; process++) {
        struct suspect suspect = {.process = process};
        if (is_leaking(analysis, &suspect) && rise_of(&suspect) > rise_of(&leak))
            leak = suspect;
        suspect = find_ascent(analysis, process);
        const struct profile_process *own = &analysis->profile->processes.items[process];
        bool is_near = own->peak.limit_kib && (double)own->peak_resident_kib >
                                                  DANGEROUS_SHARE * (double)own->peak.limit_kib;
        if (is_near != is_peak_near_limit ? is_near : rise_of(&suspect) >= rise_of(&peak)) {
            peak = suspect;
            is_peak_near_limit = is_near;
        }
    }

    struct line_sums sums = {0};
    bool has_leak = false;
    if (rise_of(&leak) > 0) {
        retained_memory_sum(analysis->profile, leak.process, leak.when, &sums);
        has_leak = report_leak(analysis, &leak, &sums);
        line_sums_fini(&sums);
    }
    // A leak's peak is only where the run happened to end.
    if (peak.to_kib > 0 && (!has_leak || rise_of(&peak) > 4 * rise_of(&leak)) &&
        (peak.to_kib >= MIN_PEAK_RISE_KIB || find_limit(analysis->profile, peak.process).is_near)) {
        end_at_the_peak(analysis, &peak);
        int64_t task_kib = retained_memory_sum(analysis->profile, peak.process, peak.when, &sums);
        report_peak(analysis, &peak, &sums, task_kib);
        line_sums_fini(&sums);
    }
}
