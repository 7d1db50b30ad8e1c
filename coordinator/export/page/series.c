// Memory and counters over time.
#include "common/text.h"
#include "export/page/writer.h"

#define MIN_BUCKETS 64
#define BUCKETS_OF_ALL_NODES 16384
#define MAX_MEMORY_SERIES 32 // without a timeline

// A process's memory is the highest in each bucket, and a gauge is the mean.
static void write_one_series(struct writer *writer, const struct aggregate *sums, size_t row,
                             size_t buckets)
{
    const uint32_t *key = aggregate_key(sums, row);
    bool is_memory = sums->metrics & FIELD(RESIDENT_KIB);
    Wire__Gauge gauge = is_memory ? WIRE__GAUGE__MEMORY : key[2];
    const struct unit_style *style = gauge_style(gauge);
    buffer_truncate(&writer->text, 0);
    profile_label_gauge(writer->profile, gauge, is_memory ? EMPTY_STRING : key[3], &writer->text);
    fprintf(writer_next_item(writer),
            "{\"name\":\"%s\",\"unit\":\"%s\",\"node\":%u,\"process\":%d,\"limit\":%.4g,\"label\":",
            gauges[gauge].name, style->symbol,
            writer_use_text(writer, writer->profile->nodes.items[key[0]].name), (int)key[1],
            aggregate_get(sums, row, FIELD_LIMIT) * style->shown_scale);
    text_write_json(writer->stream, buffer_text(&writer->text));
    writer_open_list(writer, "values");
    for (int64_t i = 0; i < (int64_t)buckets; i++) {
        double peak = aggregate_get_at(sums, row, i, FIELD_RESIDENT_KIB),
               length_ns = aggregate_get_at(sums, row, i, FIELD_WALL_NS);
        double mean =
            aggregate_get_at(sums, row, i, FIELD_INTEGRAL) * MILLISECOND / MAX(length_ns, 1);
        fprintf(writer_next_item(writer),
                peak > 0        ? "%.4g"
                : length_ns > 0 ? "%.3g"
                                : "null",
                (is_memory ? peak : mean) * style->shown_scale);
    }
    fputs("]}", writer->stream);
}

static bool is_among_the_largest(const struct aggregate *sums, size_t row)
{
    double peak = aggregate_get(sums, row, FIELD_RESIDENT_KIB);
    size_t larger = 0;
    for (size_t other = 0; other < sums->count && larger < MAX_MEMORY_SERIES; other++) {
        double theirs = aggregate_get(sums, other, FIELD_RESIDENT_KIB);
        larger += theirs > peak || (theirs == peak && other < row);
    }
    return larger < MAX_MEMORY_SERIES;
}

static size_t choose_buckets(const struct profile *profile, size_t buckets)
{
    size_t nodes = 0;
    array_each(node, &profile->nodes)
        nodes += node->counts.samples && profile_selects_node(profile, node);
    while (buckets > MIN_BUCKETS && buckets * nodes > BUCKETS_OF_ALL_NODES)
        buckets /= 2;
    return buckets;
}

void write_series(struct writer *writer, size_t max_buckets)
{
    struct profile *profile = writer->profile;
    unsigned parts = writer->request->parts;
    struct time_grid grid = time_grid_cover(writer->range, choose_buckets(profile, max_buckets));
    size_t buckets = time_grid_find(grid, writer->range.end_ns - 1) + 1;
    struct aggregate memory = {0}, counters = {0};
    profile_load_totals(profile); // so that the tables say which nodes have a selected process
    if (parts & (PART_TIMELINE | PART_MEMORY))
        query_run(profile,
                  &(struct query){FACTS_MEMORY, .by = {BY_NODE, BY_PROCESS},
                                  FIELD(RESIDENT_KIB) | FIELD(LIMIT), grid, buckets},
                  &memory);
    if (parts & (PART_TIMELINE | PART_NODES))
        query_run(profile,
                  &(struct query){FACTS_GAUGES, .by = {BY_NODE, BY_PROCESS, BY_GAUGE, BY_DEVICE},
                                  FIELD(WALL_NS) | FIELD(INTEGRAL) | FIELD(LIMIT), grid, buckets},
                  &counters);
    fprintf(writer->stream, ",\"seriesFrom\":%.9f,\"seriesStep\":%.9f",
            seconds_from_ns(grid.origin_ns), seconds_from_ns(grid.step_ns));
    writer_open_list(writer, "series");
    for (size_t row = 0; row < memory.count; row++)
        if (parts & PART_TIMELINE || is_among_the_largest(&memory, row))
            write_one_series(writer, &memory, row, buckets);
    for (size_t row = 0; row < counters.count; row++) {
        const uint32_t *key = aggregate_key(&counters, row);
        if (parts & PART_TIMELINE || (key[1] == WHOLE_NODE && key[2] == WIRE__GAUGE__CPU))
            write_one_series(writer, &counters, row, buckets);
    }
    writer_close_list(writer);
    aggregate_fini(&memory);
    aggregate_fini(&counters);
}
