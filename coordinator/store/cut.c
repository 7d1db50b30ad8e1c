#include "store/cut.h"

#include "common/file.h"
#include "store/sql.h"

bool cut_begin(struct recording *recording, struct cut_source source, struct error *error)
{
    char path[PATH_MAX];
    if (!path_join(source.folder, RECORDING_FILE, path, error))
        return false;
    sqlite3_db_config(recording->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    // Nobody reads it yet, and it may be larger than memory.
    sql_script(
        recording,
        "PRAGMA cache_spill = ON; PRAGMA journal_mode = DELETE; PRAGMA busy_timeout = 10000");
    sql_integer(recording, "ATTACH ? AS whole", VALUES(TEXT(path)));
    // Not IMMEDIATE, which would lock the whole against its own coordinator.
    sql_script(recording, "BEGIN; CREATE TEMP TABLE files (path TEXT PRIMARY KEY)");
    return recording_check(recording, error);
}

void cut_add_process(struct recording *recording, int64_t node, uint32_t pid, uint64_t start_ticks)
{
    sql_write(recording,
              "INSERT OR IGNORE INTO main.processes SELECT * FROM whole.processes WHERE node = ? "
              "AND pid = ? AND start_ticks = ?",
              VALUES(INTEGER(node), INTEGER(pid), INTEGER(start_ticks)));
}

void cut_add_file(struct recording *recording, const char *path)
{
    sql_write(recording, "INSERT OR IGNORE INTO files VALUES (?)", VALUES(TEXT(path)));
}

void cut_add_node(struct recording *recording, const struct node_row *node)
{
    const struct node_counts *counts = &node->counts;
    sql_write(recording, "INSERT INTO main.nodes SELECT * FROM whole.nodes WHERE id = ?",
              VALUES(INTEGER(node->id)));
    sql_write(recording,
              "UPDATE main.nodes SET connected = 0, flushed = 1, sampled = 1, interruptions = ? "
              "WHERE id = ?",
              VALUES(INTEGER(node->interruptions), INTEGER(node->id)));
    sql_write(recording,
              "INSERT INTO main.agents (id, node, samples, ticks, stored_ns, lost_ns, "
              "lost_batches, gap_ns, longest_period_ns, slowed_period_ns)"
              "  VALUES (?1, ?1, ?, ?, ?, ?, ?, ?, ?, ?)",
              VALUES(INTEGER(node->id), INTEGER(counts->samples), INTEGER(counts->ticks),
                     INTEGER(counts->stored_ns), INTEGER(counts->lost_ns),
                     INTEGER(counts->lost_batches), INTEGER(counts->gap_ns),
                     INTEGER(counts->longest_period_ns), INTEGER(counts->slowed_period_ns)));
}

#define OF_ITS_PROCESSES \
    " WHERE process IN (SELECT id FROM main.processes) AND run_ns BETWEEN ?1 AND ?2"

bool cut_end(struct recording *recording, struct cut_source source, struct error *error)
{
    const struct value *times = VALUES(INTEGER(source.time.start_ns), INTEGER(source.time.end_ns));
    sql_write(recording,
              "INSERT INTO main.deaths SELECT id, process, (SELECT node FROM main.processes WHERE "
              "id = process), real_ns, run_ns - ?1,"
              "  cause, code, resident_kib, limit_kib FROM whole.deaths" OF_ITS_PROCESSES,
              times);
    if (sql_integer(recording, "PRAGMA whole.user_version", NULL) > 1)
        sql_write(recording,
                  "INSERT INTO main.censuses SELECT id, process, run_ns - ?1, private_bytes, data "
                  "FROM whole.censuses" OF_ITS_PROCESSES,
                  times);
    sql_write(recording,
              "INSERT INTO main.ray_tasks SELECT ray_tasks.* FROM whole.ray_tasks, whole.run"
              "  WHERE start_ns - started_real_ns BETWEEN ?1 AND ?2 AND worker IN (SELECT"
              "    substr(labels, instr(labels, 'ray.worker=') + 11, length(worker)) FROM "
              "main.processes)",
              times);
    sql_script(recording, "UPDATE main.processes SET agent = node;"
                          "INSERT INTO main.last_stacks SELECT * FROM whole.last_stacks WHERE "
                          "death IN (SELECT id FROM main.deaths);"
                          "INSERT INTO main.sources SELECT * FROM whole.sources WHERE path IN "
                          "files AND node IN (SELECT id FROM main.nodes);"
                          "INSERT INTO main.texts SELECT * FROM whole.texts WHERE id IN (SELECT "
                          "text FROM main.sources);"
                          "DROP TABLE files; COMMIT; DETACH whole");
    return recording_check(recording, error);
}
