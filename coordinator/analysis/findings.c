#include "analysis/findings.h"

#include "analysis/alignment.h"
#include "analysis/deaths.h"
#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#define NOTABLE_SHARE 0.02
#define NOTABLE_CLOCK_ERROR_NS (10 * MILLISECOND)
#define NOTABLE_NATIVE_PERCENT 10
#define MIN_COUNT 100
#define PROBLEMS_SHOWN 3
#define DEATHS_SHOWN 5

PRINTF_LIKE(4)
static void add(struct findings *findings, const struct node_row *node, bool is_loss,
                const char *format, ...)
{
    char message[1024];
    int length = node ? snprintf(message, sizeof message / 2, "node %.255s ", node->name) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + length, sizeof message - length, format, arguments);
    va_end(arguments);
    text_make_printable(message);
    array_push(&findings->list, (struct finding){"coverage", node ? node->name : NULL,
                                                 arena_text(&findings->texts, message), is_loss});
}

static double notable_percent(int64_t part, int64_t whole)
{
    double share = whole >= MIN_COUNT ? (double)part / (double)whole : 0;
    return share > NOTABLE_SHARE ? share * 100 : 0;
}

static void check_losses(struct findings *findings, const struct run *run,
                         const struct node_row *node)
{
    if (run->is_finished && !node->is_flushed)
        add(findings, node, true, "did not answer the stop: its last samples are missing");
    if (node->counts.lost_batches)
        add(findings, node, true,
            "dropped %.1f s of samples while it could not deliver them; its agent's log says why",
            seconds_from_ns(node->counts.lost_ns));
    if (node->interruptions)
        add(findings, node, false,
            "lost its agent %" PRId64 " time%s, and with it what was not yet delivered",
            node->interruptions, text_plural(node->interruptions));
    if (node->counts.dropped_events)
        add(findings, node, false,
            "dropped %" PRId64 " of %" PRId64
            " spans, which came faster than the agent could read them",
            node->counts.dropped_events, node->counts.dropped_events + node->counts.events);
}

static void check_sampling(struct findings *findings, const struct node_row *node)
{
    double late = notable_percent(node->counts.late_ticks, node->counts.ticks);
    double torn = notable_percent(node->counts.torn_reads, node->counts.stack_reads);
    double unjoined = notable_percent(node->counts.native_misses, node->counts.native_reads);
    if (node->counts.gap_ns)
        add(findings, node, false, "has gaps of %.1f s in all, in which its agent could not run",
            seconds_from_ns(node->counts.gap_ns));
    if (late > 0)
        add(findings, node, false,
            "had %.0f%% late ticks, which repeat the sample before; lower --rate or --max-targets",
            late);
    if (torn > 0)
        add(findings, node, false,
            "had %.0f%% torn stack reads, shown as " MARKER_TORN " or as line 0", torn);
    if (unjoined > NOTABLE_NATIVE_PERCENT)
        add(findings, node, false,
            "shows %.0f%% of its native stacks in Python frames alone: the two did not fit, as "
            "with "
            "calls of a few microseconds",
            unjoined);
    if (node->counts.slowed_period_ns)
        add(findings, node, false,
            "slowed to %.3g Hz to stay within its share of a core; raise --cpu-budget, or give "
            "--rate",
            1 / seconds_from_ns(node->counts.slowed_period_ns));
}

static void check_clock(struct findings *findings, const struct node_row *node,
                        const struct node_coverage *coverage)
{
    if (coverage->covered_ns && coverage->clock_error_ns == NO_BOUND)
        add(findings, node, false,
            "lacks clock probes, so its wall clock places it on the timeline");
    else if (coverage->clock_error_ns > NOTABLE_CLOCK_ERROR_NS)
        add(findings, node, false,
            "may be placed up to %.0f ms early or late, since its link was slow or away",
            ceil((double)coverage->clock_error_ns / MILLISECOND));
}

static void check_recording(struct findings *findings, const struct profile *profile)
{
    if (recording_is_damaged(profile->recording))
        add(findings, NULL, true, DAMAGE_NOTICE);
    if (profile->damaged_segments)
        add(findings, NULL, true,
            "%zu damaged segment%s of up to a minute could be read only in part",
            profile->damaged_segments, text_plural(profile->damaged_segments));
    if (profile->run.forgotten_ns)
        add(findings, NULL, false, "--keep has dropped what ended before %.1f s",
            seconds_from_ns(profile->run.forgotten_ns));
}

static void check_processes(struct findings *findings, const struct profile *profile,
                            const struct node_row *node)
{
    listed_processes processes = {0};
    recording_read_processes(profile->recording, node->id, false, PROBLEMS_SHOWN + 1,
                             &findings->texts, &processes);
    for (size_t i = 0; i < processes.count && *processes.items[i].problem; i++) {
        if (i == PROBLEMS_SHOWN)
            add(findings, node, false, "cannot read more processes, which summary.json lists");
        else
            add(findings, node, false, "cannot read pid %u: %s", processes.items[i].pid,
                processes.items[i].problem);
    }
    array_fini(&processes);

    int64_t elsewhere = recording_count_elsewhere(profile->recording, node->id);
    if (elsewhere)
        add(findings, node, false,
            "leaves %" PRId64 " process%s to another agent that sees the same", elsewhere,
            elsewhere == 1 ? "" : "es");
}

static void check_notices(struct findings *findings, const struct profile *profile,
                          const struct node_row *node)
{
    text_list notices = {0};
    recording_read_notices(profile->recording, node->id, &findings->texts, &notices);
    array_each(notice, &notices)
        add(findings, node, false, "%s", *notice);
    array_fini(&notices);
}

static void check_deaths(struct findings *findings, const struct profile *profile)
{
    struct deaths deaths;
    struct buffer text = {0};
    size_t count = 0;
    deaths_init(&deaths, profile);
    array_each(death, &deaths.list) {
        if (!death_is_alarming(death) || ++count > DEATHS_SHOWN)
            continue;
        buffer_truncate(&text, 0);
        death_describe(death, &text);
        add(findings, profile_find_node(profile, death->node), false, "lost %s",
            buffer_text(&text));
    }
    if (count > DEATHS_SHOWN)
        add(findings, NULL, false, "%zu more died, which summary.json lists", count - DEATHS_SHOWN);
    array_each(finding, &findings->list)
        finding->kind = "death";
    buffer_fini(&text);
    deaths_fini(&deaths);
}

static void check_ray(struct findings *findings, const struct run *run)
{
    if (*run->ray_problem.text)
        add(findings, NULL, false, "%s", run->ray_problem.text);
    if (run->ray_withheld)
        add(findings, NULL, false,
            "Ray withheld the events of %" PRId64
            " tasks, some perhaps from before this run: it lists only the newest 10,000 of a name; "
            "--ray-interval reads them sooner",
            run->ray_withheld);
}

void findings_init(struct findings *findings, const struct profile *profile,
                   const struct coverage *coverage)
{
    *findings = (struct findings){0};
    size_t selected = 0, seen = 0, standing_by = 0;
    check_deaths(findings, profile);
    check_ray(findings, &profile->run);
    check_recording(findings, profile);
    array_each(node, &profile->nodes) {
        if (!profile_selects_node(profile, node))
            continue;
        selected++;
        seen += node->counts.samples > 0;
        standing_by += !node->counts.ticks && !node->is_sampled;
        check_losses(findings, &profile->run, node);
        check_sampling(findings, node);
        check_clock(findings, node, &coverage->nodes[node - profile->nodes.items]);
        check_processes(findings, profile, node);
        check_notices(findings, profile, node);
    }
    if (!profile->run.is_finished)
        return;
    if (!selected)
        add(findings, NULL, false, "no agent joined this run");
    else if (!seen)
        add(findings, NULL, false, "no Python process was sampled");
    if (standing_by)
        add(findings, NULL, false, "%zu of %zu nodes stood by, and are not in this profile",
            standing_by, selected);
}

void findings_fini(struct findings *findings)
{
    array_fini(&findings->list);
    arena_fini(&findings->texts);
}
