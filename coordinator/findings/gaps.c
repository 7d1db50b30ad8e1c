// What the profile did not see.
#include "findings/rules.h"

#include "common/text.h"
#include "model/role.h"
#include "query/catalog.h"
#include "trace/torch_trace.h"
#include "wire/message.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#define NOTABLE_SHARE 0.1
#define NOTABLE_CLOCK_ERROR_NS (10 * MILLISECOND)
#define NOTABLE_MISSED_SHARE 0.2
#define MIN_MISSED_SECONDS 0.25
#define MIN_COUNT 100
#define PROBLEMS_SHOWN 3
#define ALIKE_SHOWN 3

enum gap {
    REMARK, // the picture is blurred
    HOLE,   // part of the job is not in it
    LOSS,   // samples were taken, and are not here
};

// Findings that have the same format.
struct kin {
    size_t count;
    struct finding *last_shown;
};

struct gaps {
    struct analysis *analysis;
    struct intern formats;
    ARRAY(struct kin) kins;
};

static void add_message(struct gaps *gaps, const struct node_row *node, enum gap gap,
                        const char *kinship, const char *message)
{
    static const enum gravity gravities[] = {GRAVITY_REMARK, GRAVITY_NOTE, GRAVITY_PROBLEM};
    uint32_t index = intern_add_text(&gaps->formats, kinship);
    array_extend_to(&gaps->kins, index);
    struct kin *kin = &gaps->kins.items[index];
    if (++kin->count > ALIKE_SHOWN)
        return;
    struct finding *finding = finding_add(gaps->analysis, "coverage", gravities[gap]);
    finding->is_loss = gap == LOSS;
    finding->node = node ? node->name : NULL;
    finding->message = node ? say(gaps->analysis, "node %.255s %s", node->name, message)
                            : say(gaps->analysis, "%s", message);
    kin->last_shown = finding;
}

PRINTF_LIKE(4)
static void add(struct gaps *gaps, const struct node_row *node, enum gap gap, const char *format,
                ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    add_message(gaps, node, gap, format, message);
}

static double notable_percent(int64_t part, int64_t whole)
{
    double share = whole >= MIN_COUNT ? (double)part / (double)whole : 0;
    // Meeting a process makes a few ticks late.
    return share > (part < MIN_COUNT ? 3 : 1) * NOTABLE_SHARE ? share * 100 : 0;
}

static void check_losses(struct gaps *gaps, const struct run *run, const struct node_row *node)
{
    if (run->is_finished && !run->is_continuous && !node->is_flushed)
        add(gaps, node, LOSS, "did not answer the stop: its last samples are missing");
    if (node->counts.lost_batches)
        add(gaps, node, LOSS,
            "dropped %.1f s of samples while it could not deliver them; its agent's log says why",
            seconds_from_ns(node->counts.lost_ns));
    if (node->interruptions)
        add(gaps, node, HOLE,
            "lost its agent %" PRId64 " time%s, and with it what was not yet delivered",
            node->interruptions, text_plural(node->interruptions));
    if (node->counts.dropped_events)
        add(gaps, node, REMARK,
            "dropped %" PRId64 " of %" PRId64
            " spans, which came faster than the agent could read them",
            node->counts.dropped_events, node->counts.dropped_events + node->counts.events);
}

static void check_sampling(struct gaps *gaps, const struct node_row *node)
{
    double late = notable_percent(node->counts.late_ticks, node->counts.ticks);
    double torn = notable_percent(node->counts.torn_reads, node->counts.stack_reads);
    double unjoined = notable_percent(node->counts.native_misses, node->counts.native_reads);
    if (node->counts.gap_ns)
        add(gaps, node, HOLE, "has gaps of %.1f s in all, in which its agent could not run",
            seconds_from_ns(node->counts.gap_ns));
    if (late > 0)
        add(gaps, node, REMARK,
            "had %.0f%% late ticks, which repeat the sample before; lower --rate or --max-targets",
            late);
    if (torn > 0)
        add(gaps, node, REMARK,
            "had %.0f%% torn stack reads, shown as " MARKER_TORN " or as line 0", torn);
    if (unjoined > 0)
        add(gaps, node, REMARK,
            "shows %.0f%% of its native stacks in Python frames alone: the two did not fit, as "
            "with calls of a few microseconds",
            unjoined);
    if (node->counts.slowed_period_ns)
        add(gaps, node, REMARK,
            "slowed to %.3g Hz to stay within its share of a core; raise --cpu-budget, or give "
            "--rate",
            1 / seconds_from_ns(node->counts.slowed_period_ns));
}

static void check_clock(struct gaps *gaps, const struct node_row *node,
                        const struct node_coverage *coverage)
{
    if (coverage->covered_ns && coverage->clock_error_ns == NO_BOUND)
        add(gaps, node, REMARK, "lacks clock probes, so its wall clock places it on the timeline");
    else if (coverage->covered_ns && coverage->clock_error_ns > NOTABLE_CLOCK_ERROR_NS)
        add(gaps, node, REMARK,
            "may be placed up to %.0f ms early or late, since its link was slow or away",
            ceil((double)coverage->clock_error_ns / MILLISECOND));
}

static void check_recording(struct gaps *gaps, const struct profile *profile)
{
    struct damage damage = catalog_damage(profile);
    if (damage.is_in_the_file)
        add(gaps, NULL, LOSS, DAMAGE_NOTICE);
    if (damage.parts)
        add(gaps, NULL, LOSS, DAMAGED_PARTS_NOTICE, damage.parts, text_plural(damage.parts));
    if (profile->has_traces)
        add(gaps, NULL, REMARK, "this run " TRACE_NOTICE);
    struct time_range thin = catalog_thin_time(profile);
    if (thin.end_ns) {
        struct buffer times = {0};
        profile_label_times(profile, thin, &times);
        add(gaps, NULL, REMARK,
            "from %s only sums are kept, without steps, the timeline or each process's stacks; "
            "'profctl jobs' has what was found with those",
            buffer_text(&times));
        buffer_fini(&times);
    }
    if (profile->run.forgotten_ns > profile->selection.from_ns)
        add(gaps, NULL, REMARK, "--keep has dropped what ended before %.1f s",
            seconds_from_ns(profile->run.forgotten_ns));
}

static void check_unreadable(struct gaps *gaps, const struct profile *profile,
                             const struct node_row *node)
{
    struct arena texts = {0};
    listed_processes processes = {0};
    catalog_read_processes(profile, node, false, MAX_INVENTORY_ENTRIES, &texts, &processes);
    size_t count = 0;
    array_each(process, &processes) {
        if (*process->problem && !role_is_left_out(process->role, profile->run.settings.include) &&
            ++count <= PROBLEMS_SHOWN)
            add(gaps, node, HOLE, "cannot read pid %u: %s", process->pid, process->problem);
    }
    if (count > PROBLEMS_SHOWN)
        add(gaps, node, HOLE, "cannot read more processes, which summary.json lists");
    array_fini(&processes);
    arena_fini(&texts);
}

static void check_children(struct gaps *gaps, const struct profile *profile,
                           const struct node_row *node)
{
    uint32_t index = node - profile->nodes.items;
    double missed = 0, sampled = 0;
    array_each(sum, &profile->counters)
        if (sum->gauge == WIRE__GAUGE__MISSED_CPU && sum->node == index)
            missed += (double)sum->mean / PER_MILLE * seconds_from_ns(sum->length_ns);
    array_each(thread, &profile->threads)
        if (profile->processes.items[thread->process].node == index)
            sampled += seconds_from_ns(thread->cpu_ns);
    if (missed >= MIN_MISSED_SECONDS && missed >= NOTABLE_MISSED_SHARE * (missed + sampled))
        add(gaps, node, HOLE,
            "has no samples of %.1f s of CPU, %.0f%% of the job's, that went to child processes "
            "which have ended: they were not Python, or spent it in starting",
            missed, 100 * missed / (missed + sampled));
}

static void check_processes(struct gaps *gaps, const struct profile *profile,
                            const struct node_row *node)
{
    check_unreadable(gaps, profile, node);
    check_children(gaps, profile, node);
    int64_t passed_over = profile->run.settings.max_targets > 0 && node->counts.ticks
                              ? catalog_count_passed_over(profile, node)
                              : 0;
    if (passed_over)
        add(gaps, node, HOLE,
            "left out %" PRId64 " worker%s that used less CPU than the rest, as "
            "one that is stuck would; raise --max-targets",
            passed_over, text_plural(passed_over));
    int64_t elsewhere = catalog_count_elsewhere(profile, node);
    if (elsewhere)
        add(gaps, node, REMARK, "leaves %" PRId64 " process%s to another agent that sees the same",
            elsewhere, elsewhere == 1 ? "" : "es");
}

static void check_notices(struct gaps *gaps, const struct profile *profile,
                          const struct node_row *node)
{
    struct arena texts = {0};
    text_list notices = {0};
    catalog_read_notices(profile, node, &texts, &notices);
    array_each(notice, &notices)
        if (!text_equal(*notice, TRACE_NOTICE))
            add_message(gaps, node, REMARK, *notice, *notice);
    array_fini(&notices);
    arena_fini(&texts);
}

static void check_ray(struct gaps *gaps, const struct run *run)
{
    if (*run->ray_problem.text)
        add(gaps, NULL, REMARK, "%s", run->ray_problem.text);
    if (run->ray_withheld)
        add(gaps, NULL, REMARK,
            "Ray withheld the events of %" PRId64
            " tasks, some perhaps from before this run: it lists only the newest 10,000 of a name; "
            "--ray-interval reads them sooner",
            run->ray_withheld);
}

static void check_nodes(struct gaps *gaps, const struct profile *profile)
{
    size_t selected = 0, seen = 0, standing_by = 0;
    array_each(node, &profile->nodes) {
        if (!profile_selects_node(profile, node))
            continue;
        selected++;
        seen += node->counts.samples || node->counts.events;
        standing_by += !node->counts.ticks && !node->is_sampled && node->is_flushed;
        check_losses(gaps, &profile->run, node);
        check_sampling(gaps, node);
        check_clock(gaps, node, &gaps->analysis->coverage->nodes[node - profile->nodes.items]);
        check_processes(gaps, profile, node);
        check_notices(gaps, profile, node);
    }
    if (!profile->run.is_finished)
        return;
    if (!selected)
        add(gaps, NULL, HOLE, "no agent joined this run");
    else if (!seen)
        add(gaps, NULL, HOLE, "no Python process was sampled");
    if (standing_by)
        add(gaps, NULL, HOLE,
            "%zu of %zu nodes stood by, and are not in this profile; if they differ from the rest, "
            "raise --nodes or use --rotate",
            standing_by, selected);
}

void find_gaps(struct analysis *analysis)
{
    struct gaps gaps = {.analysis = analysis};
    check_ray(&gaps, &analysis->profile->run);
    check_recording(&gaps, analysis->profile);
    check_nodes(&gaps, analysis->profile);
    array_each(kin, &gaps.kins) {
        if (kin->count <= ALIKE_SHOWN)
            continue;
        finding_add_figure(kin->last_shown, "more", (double)(kin->count - ALIKE_SHOWN));
        kin->last_shown->message =
            say(analysis, "%s (and %zu more like this, which summary.json shows)",
                kin->last_shown->message, kin->count - ALIKE_SHOWN);
    }
    intern_fini(&gaps.formats);
    array_fini(&gaps.kins);
}
