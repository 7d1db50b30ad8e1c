#include "recording/recording.h"

#include "common/text.h"
#include "recording/sql.h"

#include <string.h>

typedef ARRAY(ProtobufCBinaryData) blob_list;

// Reads a row's columns from left to right.
struct row {
    sqlite3_stmt *query;
    int column;
    struct arena *arena;
};

static int64_t next_integer(struct row *row)
{
    return sqlite3_column_int64(row->query, row->column++);
}

// Bounded, so that sums and differences of a damaged file's times cannot overflow.
static int64_t next_time(struct row *row)
{
    int64_t time_ns = next_integer(row);
    return CLAMP(time_ns, -MAX_TIME_NS, MAX_TIME_NS);
}

static const char *next_text(struct row *row)
{
    char *text = arena_text(row->arena, sql_text(row->query, row->column++));
    text_make_valid(text);
    return text;
}

void recording_read_run(struct recording *recording, struct run *run)
{
    *run = (struct run){0};
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT host, boot_id, cpu_budget, id, started_real_ns, started_monotonic_ns,"
                  "  nominal_period_ns, length_ns, finished, period_ns, nodes, gpu_nodes, "
                  "max_targets, include,"
                  "  paused FROM run LIMIT 1",
                  NULL);
    while (sql_step(recording, query)) {
        text_copy_printable(run->host, sizeof run->host, sql_text(query, 0));
        text_copy_printable(run->boot_id, sizeof run->boot_id, sql_text(query, 1));
        run->settings.cpu_budget = sqlite3_column_double(query, 2);
        struct row row = {query, 3, NULL};
        run->id = next_integer(&row);
        run->started_real_ns = next_time(&row);
        run->started_monotonic_ns = next_time(&row);
        run->nominal_period_ns = next_time(&row);
        run->length_ns = next_time(&row);
        run->is_finished = next_integer(&row);
        run->settings.period_ns = next_time(&row);
        run->settings.nodes = next_integer(&row);
        run->settings.gpu_nodes = next_integer(&row);
        run->settings.max_targets = next_integer(&row);
        run->settings.include = next_integer(&row);
        run->settings.is_paused = next_integer(&row);
    }
}

void recording_read_nodes(struct recording *recording, struct arena *arena, node_rows *nodes)
{
    sqlite3_stmt *query = sql_query(
        recording,
        "SELECT id, machine, name, host, gpus, head, sampled, connected, flushed, samples, ticks,"
        "  late_ticks, stack_reads, torn_reads, gap_ns, lost_batches, longest_period_ns,"
        "  round_trip_ns FROM nodes ORDER BY id",
        NULL);
    while (sql_step(recording, query)) {
        struct row row = {query, 0, arena};
        struct node_row node;
        node.id = next_integer(&row);
        node.machine = next_text(&row);
        node.name = next_text(&row);
        node.host = next_text(&row);
        node.gpus = next_integer(&row);
        node.is_head = next_integer(&row);
        node.is_sampled = next_integer(&row);
        node.is_connected = next_integer(&row);
        node.is_flushed = next_integer(&row);
        node.samples = next_integer(&row);
        node.ticks = next_integer(&row);
        node.late_ticks = next_integer(&row);
        node.stack_reads = next_integer(&row);
        node.torn_reads = next_integer(&row);
        node.gap_ns = next_time(&row);
        node.lost_batches = next_integer(&row);
        node.longest_period_ns = next_time(&row);
        node.round_trip_ns = next_time(&row);
        array_push(nodes, node);
    }
}

void recording_read_processes(struct recording *recording, int64_t node, bool only_alive,
                              size_t limit, struct arena *arena, listed_processes *processes)
{
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT pid, role, title, python, problem, alive, sampled FROM processes"
                  "  WHERE node = ? AND alive >= ? ORDER BY problem = '', pid LIMIT ?",
                  VALUES(INTEGER(node), INTEGER(only_alive), INTEGER(limit)));
    processes->count = 0;
    while (sql_step(recording, query)) {
        struct row row = {query, 0, arena};
        struct listed_process process;
        process.pid = next_integer(&row);
        process.role = next_text(&row);
        process.title = next_text(&row);
        process.python = next_text(&row);
        process.problem = next_text(&row);
        process.is_alive = next_integer(&row);
        process.is_sampled = next_integer(&row);
        array_push(processes, process);
    }
}

int64_t recording_batch_bytes(struct recording *recording)
{
    return sql_integer(recording, "SELECT sum(batch_bytes) FROM segments", NULL);
}

bool recording_next_segment(struct recording *recording, struct segment_row *segment)
{
    sqlite3_stmt *query = sql_query(recording,
                                    "SELECT id, node, agent, start_ns, end_ns, real_offset_ns"
                                    "  FROM segments WHERE id > ? ORDER BY id LIMIT 1",
                                    VALUES(INTEGER(segment->id)));
    int64_t previous = segment->id;
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        segment->id = next_integer(&row);
        segment->node = next_integer(&row);
        segment->agent = next_integer(&row);
        segment->start_ns = next_time(&row);
        segment->end_ns = next_time(&row);
        segment->real_offset_ns = next_time(&row);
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
        probe.monotonic_ns = next_time(&row);
        probe.offset_ns = next_time(&row);
        probe.round_trip_ns = next_time(&row);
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
