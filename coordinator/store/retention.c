// Keeps a flight recorder's file from growing. SQLite uses the freed pages again.
#include "store/retention.h"

#include "store/sql.h"

#define PROBE_MARGIN_NS (10 * SECOND)
#define RUN_END "run_start_ns + end_ns - start_ns"

// The segments on either side keep the probes next to them.
static void drop_probes(struct recording *recording, int64_t segment)
{
    sql_write(recording,
              "WITH this AS (SELECT * FROM segments WHERE id = ?1)"
              "  DELETE FROM probes WHERE agent = (SELECT agent FROM this)"
              "  AND monotonic_ns < (SELECT monotonic_ns FROM probes"
              "    WHERE agent = (SELECT agent FROM this)"
              "      AND monotonic_ns <= (SELECT end_ns FROM this)"
              "    ORDER BY monotonic_ns DESC LIMIT 1)"
              "  AND monotonic_ns > coalesce(?2 + (SELECT max(other.end_ns)"
              "    FROM this JOIN segments AS other USING (node, agent) WHERE other.id < ?1), 0)",
              VALUES(INTEGER(segment), INTEGER(PROBE_MARGIN_NS)));
}

static void drop_segment(struct recording *recording, int64_t segment)
{
    const struct value *id = VALUES(INTEGER(segment));

    drop_probes(recording, segment);
    sql_write(recording,
              "UPDATE agents SET samples = samples - (SELECT samples FROM segments WHERE id = ?1)"
              "  WHERE id = (SELECT agent FROM segments WHERE id = ?1)",
              id);
    sql_write(recording, "DELETE FROM batches WHERE segment = ?", id);
    sql_write(recording, "DELETE FROM segments WHERE id = ?", id);
}

void retention_drop_rows(struct recording *recording, int64_t before_ns)
{
    const struct value *cutoff = VALUES(INTEGER(before_ns));
    sql_write(recording,
              "DELETE FROM last_stacks WHERE death IN (SELECT id FROM deaths WHERE run_ns < ?)",
              cutoff);
    sql_write(recording, "DELETE FROM deaths WHERE run_ns < ?", cutoff);
    sql_write(recording, "DELETE FROM censuses WHERE run_ns < ?", cutoff);
    sql_write(recording,
              "DELETE FROM processes WHERE NOT alive AND listed_until_ns < ?"
              "  AND id NOT IN (SELECT process FROM deaths UNION SELECT process FROM censuses)",
              cutoff);
    sql_write(recording,
              "DELETE FROM ray_tasks WHERE max(submitted_ns, end_ns) - "
              "  (SELECT started_real_ns FROM run) < ? AND (end_ns OR NOT start_ns)",
              cutoff);
    sql_write(recording, "UPDATE run SET forgotten_ns = max(forgotten_ns, ?)", cutoff);
}

// The coarser windows that include it go too, and their other children stand alone.
static void drop_leaf(struct recording *recording, int64_t window)
{
    for (int64_t segment;
         (segment = sql_integer(recording, "SELECT min(id) FROM segments WHERE window_id = ?",
                                VALUES(INTEGER(window))));)
        drop_segment(recording, segment);
    while (window) {
        int64_t parent = sql_integer(recording, "SELECT parent FROM windows WHERE id = ?",
                                     VALUES(INTEGER(window)));
        windows_delete(recording, window);
        window = parent;
    }
}

void recording_drop_expired(struct recording *recording, int64_t keep_ns, int64_t now_ns)
{
    // Counting back from the last sample keeps the end of a job that died while nobody looked.
    // That sample may be at the very start of its segment.
    int64_t last_ns = sql_integer(
        recording,
        "SELECT max(run_start_ns) FROM"
        "  (SELECT run_start_ns FROM segments WHERE samples ORDER BY id DESC LIMIT 1000)",
        NULL);
    int64_t before_ns = CLAMP(last_ns, 0, now_ns) - keep_ns;
    const struct value *cutoffs = VALUES(INTEGER(before_ns), INTEGER(now_ns - keep_ns));
    // Nothing else would close the last segment of an agent that was killed.
    sql_write(recording,
              "UPDATE segments SET stage = 'closed' WHERE stage = 'open'"
              "  AND agent < (SELECT max(id) FROM agents WHERE node = segments.node)"
              "  AND " RUN_END " < iif(samples, ?, ?)",
              cutoffs);
    ARRAY(int64_t) expired = {0};
    sqlite3_stmt *query = sql_query(
        recording,
        "SELECT id FROM windows WHERE closed AND level = 0 AND end_ns < iif(samples, ?, ?)",
        cutoffs);
    while (sql_step(recording, query))
        array_push(&expired, sqlite3_column_int64(query, 0));
    array_each(window, &expired)
        drop_leaf(recording, *window);
    if (expired.count && before_ns > 0)
        retention_drop_rows(recording, before_ns);
    array_fini(&expired);
}
