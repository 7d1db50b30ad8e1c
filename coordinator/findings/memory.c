// Private memory that reaches a high peak.
#include "findings/memory_facts.h"

#include "findings/retained_memory.h"
#include "query/scan.h"

#include <math.h>

#define MIN_PEAK_RISE_KIB (256.0 * KIB)
#define DANGEROUS_SHARE 0.8

struct suspect {
    uint32_t process;
    struct time_range when;
    double from_kib, to_kib;
};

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

// The census that is nearest to the peak, if it has most of that.
static const Wire__Census__Holder *find_holder(struct analysis *analysis, struct census_list *list,
                                               const struct suspect *suspect)
{
    const struct census_series *series = series_of(analysis, list, suspect->process);
    const struct census_row *row = series ? &series->rows[series->largest] : NULL;
    return row && (double)row->private_bytes / KIB > (suspect->from_kib + suspect->to_kib) / 2
               ? find_main_holder(census_list_read(list, analysis->profile, row))
               : NULL;
}

static void report_peak(struct analysis *analysis, const struct suspect *suspect,
                        const struct line_sums *sums, int64_t task_kib)
{
    struct limit limit = limit_of(analysis, suspect->process);
    double held_kib = sums->sum / KIB;
    if (!limit.is_near && held_kib < MAX(MIN_PEAK_RISE_KIB, suspect->to_kib / 3))
        return;
    struct top_line top = retained_memory_top(sums, analysis);
    // Each task is taken to have a process of its own, which holds as much else as this one did.
    double each_kib = top.group
                          ? MIN(suspect->to_kib, suspect->to_kib - held_kib + (double)task_kib)
                          : suspect->to_kib;
    double fitting = floor(limit.kib / MAX(each_kib, 1));
    struct census_list list;
    census_list_init(&list, analysis->profile);
    const Wire__Census__Holder *holder = find_holder(analysis, &list, suspect);
    struct finding *finding =
        finding_add(analysis, "memory", limit.is_near ? GRAVITY_DANGER : GRAVITY_NOTE);
    finding_advise(analysis, finding, "work on smaller pieces, or free each before the next");
    finding_set_process(analysis, finding, suspect->process);
    finding_set_line(analysis, finding, top);
    finding->when = suspect->when;
    finding->message =
        say(analysis, "%s peaks at %s%s%s%s", say_process(analysis, suspect->process),
            say_memory(analysis, suspect->to_kib),
            top.amount / KIB > suspect->to_kib / 20
                ? say(analysis, ", %s of it from %s", say_memory(analysis, top.amount / KIB),
                      say_line_and_task(analysis, top))
                : ", nearly all of it from before sampling began",
            holder ? say(analysis, ", with %s", say_holder(analysis, holder)) : "",
            limit.kib > 0
                ? say(analysis, ", so %s %s has room for %.0f such %s%s", limit.name,
                      say_memory(analysis, limit.kib), fitting, top.group ? "task" : "process",
                      fitting == 1 ? ""
                      : top.group  ? "s"
                                   : "es")
                : "");
    finding_add_figure(finding, "peak_bytes", suspect->to_kib * KIB);
    finding_add_figure(finding, "added_bytes", (suspect->to_kib - suspect->from_kib) * KIB);
    if (limit.kib > 0) {
        finding_add_figure(finding, "limit_bytes", limit.kib * KIB);
        finding_add_figure(finding, "fit", fitting);
    }
    if (holder)
        finding_set_holder(finding, holder);
    finding_add_lines(analysis, finding, sums, "bytes");
    census_list_fini(&list);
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

void find_memory_peak(struct analysis *analysis)
{
    struct run_stats *stats = analysis->stats;
    struct suspect peak = {0};
    bool is_peak_near_limit = false;
    for (uint32_t process = 0; process < stats->processes.count; process++) {
        struct suspect suspect = find_ascent(analysis, process);
        const struct profile_process *own = &analysis->profile->processes.items[process];
        bool is_near = own->peak.limit_kib && (double)own->peak_resident_kib >
                                                  DANGEROUS_SHARE * (double)own->peak.limit_kib;
        if (is_near != is_peak_near_limit ? is_near : rise_of(&suspect) >= rise_of(&peak)) {
            peak = suspect;
            is_peak_near_limit = is_near;
        }
    }

    struct line_sums sums = {0};
    // A leak's peak is only where the run happened to end.
    if (peak.to_kib > 0 && !analysis->is_spilling && rise_of(&peak) >= 4 * analysis->leaked_kib &&
        (peak.to_kib >= MIN_PEAK_RISE_KIB || limit_of(analysis, peak.process).is_near)) {
        end_at_the_peak(analysis, &peak);
        int64_t task_kib =
            retained_memory_sum(analysis->profile, peak.process, peak.when, &sums).task_kib;
        report_peak(analysis, &peak, &sums, task_kib);
        line_sums_fini(&sums);
    }
}
