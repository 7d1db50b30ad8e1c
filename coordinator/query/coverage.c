#include "query/coverage.h"

#include "common/text.h"
#include "store/reader.h"

#define SLACK_NS (2 * SECOND)
#define NODES_SHOWN 8
#define RANGES_SHOWN 4

// A live run's clock is as good as it is now, and a finished one's as it was at worst.
static void bound_clocks(struct coverage *coverage, const struct profile *profile,
                         const covered_list *all)
{
    int64_t *ends_ns = allocate(coverage->count + 1, sizeof *ends_ns);
    array_each(covered, all) {
        if (covered->node >= coverage->count)
            continue;
        int64_t *error_ns = &coverage->nodes[covered->node].clock_error_ns;
        if (profile->run.is_finished)
            *error_ns = MAX(*error_ns, covered->clock_error_ns);
        else if (covered->time.end_ns >= ends_ns[covered->node])
            *error_ns = covered->clock_error_ns;
        ends_ns[covered->node] = MAX(ends_ns[covered->node], covered->time.end_ns);
    }
    free(ends_ns);
}

void coverage_init(struct coverage *coverage, const struct profile *profile)
{
    size_t count = profile->nodes.count;
    *coverage = (struct coverage){allocate(count, sizeof *coverage->nodes), .count = count};
    covered_list all = {0};
    store_reader_read_coverage(profile->reader, &all);
    bound_clocks(coverage, profile, &all);
    covered_join(&all);
    array_each(covered, &all) {
        struct time_range range = time_range_intersect(covered->time, profile_range(profile));
        if (covered->node >= count || range.end_ns == range.start_ns ||
            !profile_selects_node(profile, &profile->nodes.items[covered->node]))
            continue;
        struct node_coverage *node = &coverage->nodes[covered->node];
        array_push(&node->ranges, range);
        node->covered_ns += range.end_ns - range.start_ns;
        time_range_include(&coverage->whole, range);
    }
    for (size_t i = 0; i < count; i++) {
        coverage->selected += profile_selects_node(profile, &profile->nodes.items[i]);
        coverage->covered += coverage->nodes[i].ranges.count > 0;
        if (!coverage->nodes[i].ranges.count)
            coverage->nodes[i].clock_error_ns = NO_BOUND;
    }
    array_fini(&all);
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
    if (coverage->covered) {
        buffer_format(text, ", from %.1f s to %.1f s (", seconds_from_ns(coverage->whole.start_ns),
                      seconds_from_ns(coverage->whole.end_ns));
        profile_label_times(profile, coverage->whole, text);
        buffer_append_text(text, ")");
    }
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
