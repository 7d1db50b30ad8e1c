#include "query/coverage.h"

#include "common/text.h"
#include "query/alignment.h"

#define SLACK_NS (2 * SECOND)
#define NODES_SHOWN 8
#define RANGES_SHOWN 4

double time_range_seconds(struct time_range range)
{
    return seconds_from_ns(range.end_ns - range.start_ns);
}

double time_range_overlap_seconds(struct time_range a, struct time_range b)
{
    return seconds_from_ns(MAX(MIN(a.end_ns, b.end_ns) - MAX(a.start_ns, b.start_ns), 0));
}

void time_range_include(struct time_range *range, struct time_range part)
{
    range->start_ns = range->end_ns ? MIN(range->start_ns, part.start_ns) : part.start_ns;
    range->end_ns = MAX(range->end_ns, part.end_ns);
}

static void add_segment(struct node_coverage *node, const struct selection *selection,
                        const struct segment_row *segment, const struct segment_row *previous)
{
    int64_t length_ns = CLAMP(segment->end_ns - segment->start_ns, 0, MAX_TIME_NS);
    struct time_range range = {MAX(segment->run_start_ns, selection->from_ns),
                               MIN(segment->run_start_ns + length_ns, selection->to_ns)};
    if (range.end_ns <= range.start_ns)
        return;
    node->covered_ns = MIN(node->covered_ns + (range.end_ns - range.start_ns), MAX_TIME_NS);
    // A change of rate may leave out a period or so.
    if (node->ranges.count && segment->agent == previous->agent &&
        segment->start_ns - previous->end_ns < 2 * MAX(previous->period_ns, segment->period_ns))
        array_last(&node->ranges)->end_ns = range.end_ns;
    else
        array_push(&node->ranges, range);
}

static void bound_clock(struct node_coverage *node, const struct profile *profile,
                        const struct segment_row *segment, struct alignment *alignment)
{
    alignment_load(alignment, profile->recording, &profile->run, segment);
    int64_t bound_ns = alignment_bound_ns(alignment, segment->start_ns, segment->end_ns);
    node->clock_error_ns = bound_ns == NO_BOUND || node->clock_error_ns == NO_BOUND
                               ? NO_BOUND
                               : MAX(node->clock_error_ns, bound_ns);
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct time_range *)a)->start_ns,
                   ((const struct time_range *)b)->start_ns);
}

static void conclude(struct coverage *coverage, struct node_coverage *node)
{
    if (!node->ranges.count) {
        node->clock_error_ns = NO_BOUND;
        return;
    }
    array_sort(&node->ranges, by_start);
    int64_t start_ns = node->ranges.items[0].start_ns;
    coverage->whole.start_ns =
        coverage->covered++ ? MIN(coverage->whole.start_ns, start_ns) : start_ns;
    coverage->whole.end_ns = MAX(coverage->whole.end_ns, array_last(&node->ranges)->end_ns);
}

void coverage_init(struct coverage *coverage, const struct profile *profile)
{
    size_t count = profile->nodes.count;
    *coverage = (struct coverage){allocate(count, sizeof *coverage->nodes), .count = count};
    struct segment_row *latest = allocate(count, sizeof *latest);
    struct alignment alignment = {0};
    for (struct segment_row segment = {0}; recording_next_segment(profile->recording, &segment);) {
        const struct node_row *row = profile_find_node(profile, segment.node);
        if (!row || !profile_selects_node(profile, row))
            continue;
        size_t i = row - profile->nodes.items;
        add_segment(&coverage->nodes[i], &profile->selection, &segment, &latest[i]);
        latest[i] = segment;
        if (profile->run.is_finished)
            bound_clock(&coverage->nodes[i], profile, &segment, &alignment);
    }
    for (size_t i = 0; i < count; i++) {
        if (!profile->run.is_finished && latest[i].id)
            bound_clock(&coverage->nodes[i], profile, &latest[i], &alignment);
        coverage->selected += profile_selects_node(profile, &profile->nodes.items[i]);
        conclude(coverage, &coverage->nodes[i]);
    }
    alignment_fini(&alignment);
    free(latest);
}

void coverage_fini(struct coverage *coverage)
{
    for (size_t i = 0; i < coverage->count; i++)
        array_fini(&coverage->nodes[i].ranges);
    free(coverage->nodes);
}

bool coverage_is_throughout(const struct coverage *coverage, size_t index)
{
    const struct node_coverage *node = &coverage->nodes[index];
    return node->ranges.count == 1 &&
           node->covered_ns > coverage->whole.end_ns - coverage->whole.start_ns - SLACK_NS;
}

static void describe_node(const struct node_coverage *node, const char *name, struct buffer *text)
{
    char printable[300];
    text_copy_printable(printable, sizeof printable, name);
    buffer_format(text, "  %s for %.1f s:", printable, seconds_from_ns(node->covered_ns));
    for (size_t i = 0; i < MIN(node->ranges.count, RANGES_SHOWN); i++)
        buffer_format(text, "%s %.1f to %.1f", i ? "," : "",
                      seconds_from_ns(node->ranges.items[i].start_ns),
                      seconds_from_ns(node->ranges.items[i].end_ns));
    buffer_append_text(text, node->ranges.count > RANGES_SHOWN ? ", ...\n" : "\n");
}

void coverage_describe(const struct coverage *coverage, const struct profile *profile,
                       struct buffer *text)
{
    size_t partial = 0, shown = 0;
    for (size_t i = 0; i < coverage->count; i++)
        partial += coverage->nodes[i].ranges.count && !coverage_is_throughout(coverage, i);
    buffer_format(text, "Covers %zu of %zu node%s", coverage->covered, profile->nodes.count,
                  text_plural(profile->nodes.count));
    if (coverage->covered)
        buffer_format(text, ", from %.1f s to %.1f s", seconds_from_ns(coverage->whole.start_ns),
                      seconds_from_ns(coverage->whole.end_ns));
    if (partial)
        buffer_format(text, ", but %zu only in part:", partial);
    buffer_append_text(text, "\n");
    for (size_t i = 0; i < coverage->count; i++)
        if (coverage->nodes[i].ranges.count && !coverage_is_throughout(coverage, i) &&
            shown++ < NODES_SHOWN)
            describe_node(&coverage->nodes[i], profile->nodes.items[i].name, text);
    if (partial > NODES_SHOWN)
        buffer_format(text, "  and %zu more, which 'profctl report --json' lists\n",
                      partial - NODES_SHOWN);
}
