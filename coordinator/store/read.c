#include "store/recording.h"

#include "common/text.h"
#include "store/sql.h"

void recording_read_run(struct recording *recording, struct run *run)
{
    *run = (struct run){.is_continuous = recording->is_continuous};
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT host, boot_id, cpu_budget, labels, ray_problem, id, started_real_ns,"
                  "  started_monotonic_ns, nominal_period_ns, length_ns, finished, period_ns,"
                  "  nodes, gpu_nodes, max_targets, include, paused, ray_withheld, rotate_ns,"
                  "  keep_ns, forgotten_ns, native, no_source FROM run LIMIT 1",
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
        run->settings.rotate_ns = row_count(&row);
        run->settings.keep_ns = row_count(&row);
        run->forgotten_ns = row_count(&row);
        run->settings.native = row_count(&row) % (WIRE__NATIVE__BY_PTRACE + 1);
        run->settings.source = row_count(&row) % (SOURCE_WHOLE + 1);
    }
}

#define SEGMENTS                                                                                  \
    "SELECT id, node, agent, start_ns, end_ns, period_ns, batch_bytes, samples, real_offset_ns, " \
    "run_start_ns, events_since_ns FROM segments"

static void read_segments(struct recording *recording, sqlite3_stmt *query, segment_rows *segments)
{
    segments->count = 0;
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        struct segment_row segment = {.id = row_integer(&row)};
        segment.node = row_integer(&row);
        segment.agent = row_integer(&row);
        segment.start_ns = row_time(&row);
        segment.end_ns = row_time(&row);
        segment.period_ns = row_time(&row);
        segment.batch_bytes = row_count(&row);
        segment.samples = row_count(&row);
        segment.real_offset_ns = row_time(&row);
        segment.run_start_ns = row_time(&row);
        segment.events_since_ns = row_time(&row);
        array_push(segments, segment);
    }
}

void recording_read_segments(struct recording *recording, int64_t node, segment_rows *segments)
{
    read_segments(recording,
                  sql_query(recording, SEGMENTS " WHERE node = ? ORDER BY run_start_ns",
                            VALUES(INTEGER(node))),
                  segments);
}

void recording_read_waiting_segments(struct recording *recording, segment_rows *segments)
{
    read_segments(
        recording,
        sql_query(recording, SEGMENTS " WHERE stage != 'stored' ORDER BY run_start_ns", NULL),
        segments);
}

bool recording_find_closed_segment(struct recording *recording, int64_t before_ns,
                                   struct segment_row *segment)
{
    segment_rows found = {0};
    read_segments(
        recording,
        sql_query(recording,
                  SEGMENTS
                  " INDEXED BY waiting_segments"
                  "  WHERE stage != 'stored' AND stage = 'closed' AND window_id IS NULL"
                  "  AND run_start_ns + end_ns - start_ns <= ? ORDER BY run_start_ns LIMIT 1",
                  VALUES(INTEGER(before_ns))),
        &found);
    bool is_found = found.count;
    *segment = is_found ? *found.items : (struct segment_row){0};
    array_fini(&found);
    return is_found;
}

int64_t recording_count_waiting_segments(struct recording *recording)
{
    return sql_integer(recording, "SELECT count(*) FROM segments WHERE stage != 'stored'", NULL);
}

void recording_read_probes(struct recording *recording, const struct segment_row *segment,
                           clock_probes *probes)
{
    int64_t since_ns = segment->events_since_ns ? MIN(segment->events_since_ns, segment->start_ns)
                                                : segment->start_ns;
    sqlite3_stmt *query = sql_query(
        recording,
        "SELECT * FROM (SELECT monotonic_ns, offset_ns, round_trip_ns FROM probes"
        "    WHERE agent = ?1 AND monotonic_ns < ?2 ORDER BY monotonic_ns DESC LIMIT 12)"
        "  UNION ALL SELECT monotonic_ns, offset_ns, round_trip_ns FROM probes"
        "    WHERE agent = ?1 AND monotonic_ns BETWEEN ?2 AND ?3"
        "  UNION ALL SELECT * FROM (SELECT monotonic_ns, offset_ns, round_trip_ns FROM probes"
        "    WHERE agent = ?1 AND monotonic_ns > ?3 ORDER BY monotonic_ns LIMIT 12)"
        "  ORDER BY monotonic_ns",
        VALUES(INTEGER(segment->agent), INTEGER(since_ns), INTEGER(segment->end_ns)));
    probes->count = 0;
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        struct clock_probe probe;
        probe.monotonic_ns = row_time(&row);
        probe.offset_ns = row_time(&row);
        probe.round_trip_ns = row_count(&row);
        array_push(probes, probe);
    }
}
