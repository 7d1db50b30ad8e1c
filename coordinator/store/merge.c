#include "store/merge.h"

#include "common/file.h"
#include "store/sql.h"

static const char script[] = {
#include "merge.sql.inc"
};

static const char windows_script[] = {
#include "merge_windows.sql.inc"
};

static bool is_within(struct recording *recording)
{
    return sql_integer(recording,
                       "SELECT 1 FROM part.segments JOIN main.segments"
                       "  USING (start_ns, end_ns, real_offset_ns, batch_bytes)",
                       NULL);
}

// One that both runs sampled, while both sampled its node; or 0. In one boot they share a clock.
static int64_t find_doubled_process(struct recording *recording)
{
    return sql_integer(
        recording,
        "WITH twins AS MATERIALIZED (SELECT max(pid) AS pid, theirs.node AS a, ours.node AS b"
        "    FROM part.processes AS theirs JOIN main.processes AS ours"
        "      USING (boot_id, pid_namespace, pid, start_ticks)"
        "    WHERE (theirs.sampled OR theirs.peak_kib)"
        "      AND (ours.sampled OR ours.peak_kib) GROUP BY a, b)"
        "  SELECT pid FROM twins JOIN part.segments AS theirs ON theirs.node = a"
        "    JOIN main.segments AS ours ON ours.node = b"
        "  WHERE theirs.samples AND ours.samples"
        "    AND theirs.start_ns < ours.end_ns AND ours.start_ns < theirs.end_ns",
        NULL);
}

bool recording_merge(struct recording *recording, const char *folder, int64_t shift_ns,
                     struct error *error)
{
    char path[PATH_MAX];
    if (!path_join(folder, RECORDING_FILE, path, error))
        return false;
    sqlite3_db_config(recording->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    // Nobody reads it yet, and a part may be larger than memory.
    sql_script(recording,
               "PRAGMA cache_spill = ON; PRAGMA journal_mode = DELETE; PRAGMA busy_timeout = 10000;"
               "CREATE TEMP TABLE move (ns, node, agent, segment, process, death, window_id)");
    sql_integer(recording, "ATTACH ? AS part", VALUES(TEXT(path)));
    // Not IMMEDIATE, which would lock the part against its own coordinator.
    sql_script(recording, "BEGIN");
    if (sql_integer(recording, "SELECT 1 FROM part.sqlite_schema WHERE name = 'jobs'", NULL))
        return FAIL(error,
                    "%s is a service's store; take a job or a time from it with 'profctl cut'",
                    folder);
    if (is_within(recording))
        return FAIL(error, "%s is given twice, or is within another of the runs", folder);
    int64_t pid = find_doubled_process(recording);
    if (pid)
        return FAIL(error,
                    "%s and another of the runs sampled pid %d at the same time, which would count "
                    "twice; leave one out",
                    folder, (int)pid);
    sql_write(recording, "INSERT INTO move (ns) VALUES (?)", VALUES(INTEGER(shift_ns)));
    sql_script(recording, script);
    if (sql_integer(recording, "PRAGMA part.user_version", NULL) > 1)
        sql_script(recording, windows_script);
    sql_script(recording, "DROP TABLE move; COMMIT; DETACH part");
    return recording_check(recording, error) ||
           FAIL(error, "cannot merge %s: %s", folder,
                recording->is_damaged ? "it is cut short or damaged" : error->text);
}
