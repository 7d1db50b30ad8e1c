#include "recording/recording.h"

#include "common/text.h"
#include "recording/sql.h"

#include <string.h>

typedef ARRAY(ProtobufCBinaryData) blob_list;

void recording_read_run(struct recording *recording, struct run *run)
{
    *run = (struct run){0};
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT host, boot_id, cpu_budget, labels, ray_problem, id, started_real_ns,"
                  "  started_monotonic_ns, nominal_period_ns, length_ns, finished, period_ns,"
                  "  nodes, gpu_nodes, max_targets, include, paused, ray_withheld"
                  "  FROM run LIMIT 1",
                  NULL);
    while (sql_step(recording, query)) {
        text_copy_printable(run->host, sizeof run->host, sql_text(query, 0));
        text_copy_printable(run->boot_id, sizeof run->boot_id, sql_text(query, 1));
        run->settings.cpu_budget = sqlite3_column_double(query, 2);
        labels_set_all(&run->settings.labels, sql_text(query, 3));
        text_copy_printable(run->ray_problem.text, sizeof run->ray_problem.text,
                            sql_text(query, 4));
        struct row row = {query, 5, NULL};
        run->id = row_integer(&row);
        run->started_real_ns = row_time(&row);
        run->started_monotonic_ns = row_time(&row);
        run->nominal_period_ns = row_time(&row);
        run->length_ns = row_time(&row);
        run->is_finished = row_integer(&row);
        run->settings.period_ns = row_time(&row);
        run->settings.nodes = row_integer(&row);
        run->settings.gpu_nodes = row_integer(&row);
        run->settings.max_targets = row_integer(&row);
        run->settings.include = row_integer(&row);
        run->settings.is_paused = row_integer(&row);
        run->ray_withheld = row_integer(&row);
    }
}

void recording_read_nodes(struct recording *recording, struct arena *arena, node_rows *nodes)
{
    sqlite3_stmt *query = sql_query(
        recording,
        "SELECT id, machine, name, host, gpus, head, sampled, connected, flushed, samples, ticks,"
        "  late_ticks, stack_reads, torn_reads, gap_ns, lost_batches, longest_period_ns,"
        "  round_trip_ns, events, dropped_events FROM nodes ORDER BY id",
        NULL);
    while (sql_step(recording, query)) {
        struct row row = {query, 0, arena};
        struct node_row node;
        node.id = row_integer(&row);
        node.machine = row_text(&row);
        node.name = row_text(&row);
        node.host = row_text(&row);
        node.gpus = row_integer(&row);
        node.is_head = row_integer(&row);
        node.is_sampled = row_integer(&row);
        node.is_connected = row_integer(&row);
        node.is_flushed = row_integer(&row);
        node.samples = row_integer(&row);
        node.ticks = row_integer(&row);
        node.late_ticks = row_integer(&row);
        node.stack_reads = row_integer(&row);
        node.torn_reads = row_integer(&row);
        node.gap_ns = row_time(&row);
        node.lost_batches = row_integer(&row);
        node.longest_period_ns = row_time(&row);
        node.round_trip_ns = row_time(&row);
        node.events = row_integer(&row);
        node.dropped_events = row_integer(&row);
        array_push(nodes, node);
    }
}

int64_t recording_batch_bytes(struct recording *recording)
{
    return sql_integer(recording, "SELECT sum(batch_bytes) FROM segments", NULL);
}

bool recording_next_segment(struct recording *recording, struct segment_row *segment)
{
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT id, node, agent, start_ns, end_ns, real_offset_ns,"
                  "  events_since_ns FROM segments WHERE id > ? ORDER BY id LIMIT 1",
                  VALUES(INTEGER(segment->id)));
    int64_t previous = segment->id;
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        segment->id = row_integer(&row);
        segment->node = row_integer(&row);
        segment->agent = row_integer(&row);
        segment->start_ns = row_time(&row);
        segment->end_ns = row_time(&row);
        segment->real_offset_ns = row_time(&row);
        segment->events_since_ns = row_time(&row);
    }
    return segment->id > previous;
}

void recording_read_probes(struct recording *recording, const struct segment_row *segment,
                           clock_probes *probes)
{
    sqlite3_stmt *query = sql_query(
        recording,
        "SELECT * FROM (SELECT monotonic_ns, offset_ns, round_trip_ns FROM probes"
        "    WHERE agent = ?1 AND monotonic_ns <= ?2 ORDER BY monotonic_ns DESC LIMIT 12)"
        "  UNION ALL SELECT * FROM (SELECT monotonic_ns, offset_ns, round_trip_ns FROM probes"
        "    WHERE agent = ?1 AND monotonic_ns > ?2 ORDER BY monotonic_ns LIMIT 12)"
        "  ORDER BY monotonic_ns",
        VALUES(INTEGER(segment->agent), INTEGER((segment->start_ns + segment->end_ns) / 2)));
    probes->count = 0;
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        struct clock_probe probe;
        probe.monotonic_ns = row_time(&row);
        probe.offset_ns = row_time(&row);
        probe.round_trip_ns = row_time(&row);
        array_push(probes, probe);
    }
}

// Copies the blobs out first: decoding may wait on a slow pipe, and the query holds a lock.
static void read_blobs(struct recording *recording, sqlite3_stmt *query, struct arena *arena,
                       blob_list *blobs)
{
    while (sql_step(recording, query)) {
        const void *data = sqlite3_column_blob(query, 0);
        size_t size = sqlite3_column_bytes(query, 0);
        ProtobufCBinaryData blob = {size, arena_allocate(arena, size, 1)};
        if (size)
            memcpy(blob.data, data, size);
        array_push(blobs, blob);
    }
}

bool recording_decode_segment(struct recording *recording, int64_t segment, bool totals_will_do,
                              struct decoder *decoder)
{
    struct arena arena = {0};
    blob_list blobs = {0};
    if (totals_will_do)
        read_blobs(recording,
                   sql_query(recording,
                             "SELECT data FROM totals WHERE segment = ? AND length(data)",
                             VALUES(INTEGER(segment))),
                   &arena, &blobs);
    bool has_totals = blobs.count, is_sound = true;
    if (!has_totals)
        read_blobs(recording,
                   sql_query(recording, "SELECT data FROM batches WHERE segment = ? ORDER BY id",
                             VALUES(INTEGER(segment))),
                   &arena, &blobs);
    array_each(blob, &blobs)
        is_sound = is_sound && (has_totals ? decoder_add_totals(decoder, blob->data, blob->len)
                                           : decoder_add_batch(decoder, blob->data, blob->len));
    array_fini(&blobs);
    arena_fini(&arena);
    return is_sound;
}
