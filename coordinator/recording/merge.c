#include "recording/merge.h"

#include "common/file.h"
#include "recording/sql.h"

static const char script[] = {
#include "merge.sql.inc"
};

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
               "CREATE TEMP TABLE move (ns, node, agent, segment, process, death)");
    sql_integer(recording, "ATTACH ? AS part", VALUES(TEXT(path)));
    // Not IMMEDIATE, which would lock the part against its own coordinator.
    sql_script(recording, "BEGIN");
    if (sql_integer(recording, "SELECT 1 FROM part.agents JOIN main.agents USING (instance)", NULL))
        return FAIL(error, "%s is given twice, or is within another of the runs", folder);
    sql_write(recording, "INSERT INTO move (ns) VALUES (?)", VALUES(INTEGER(shift_ns)));
    sql_script(recording, script);
    sql_script(recording, "DROP TABLE move; COMMIT; DETACH part");
    return recording_check(recording, error) ||
           FAIL(error, "cannot merge %s: %s", folder,
                recording->is_damaged ? "it is cut short or damaged" : error->text);
}
