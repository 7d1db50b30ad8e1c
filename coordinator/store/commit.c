// Making what was written last, whoever else has the file open.
#include "store/recording.h"

#include "common/file.h"
#include "store/sql.h"

#include <fcntl.h>
#include <unistd.h>

#define CHECKPOINT_INTERVAL_NS SECOND
#define FINISH_PATIENCE_MS 300 // long enough for a query of a small run

enum commit_result recording_commit(struct recording *recording, int64_t length_ns,
                                    struct error *error)
{
    if (!recording->has_failed && sqlite3_get_autocommit(recording->database))
        return COMMIT_DONE;
    sql_write(recording, "UPDATE run SET length_ns = ?", VALUES(INTEGER(length_ns)));
    int status = recording->has_failed
                     ? SQLITE_OK
                     : sqlite3_exec(recording->database, "COMMIT", NULL, NULL, NULL);
    if (status == SQLITE_BUSY)
        return COMMIT_BUSY;
    if (status != SQLITE_OK)
        sql_fail(recording);
    recording->commits++;
    // So that a copy of the file alone lacks little. If this fails, the log still has it all.
    if (!recording->has_failed && length_ns >= recording->next_checkpoint_ns) {
        sqlite3_wal_checkpoint(recording->database, "main");
        recording->next_checkpoint_ns = length_ns + CHECKPOINT_INTERVAL_NS;
    }
    return recording_check(recording, error) ? COMMIT_DONE : COMMIT_FAILED;
}

static int leave_wal_mode(sqlite3 *database)
{
    return sqlite3_exec(database, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL);
}

static int copy_pages(sqlite3 *from, sqlite3 *to)
{
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    if (!backup)
        return sqlite3_errcode(to);
    sqlite3_backup_step(backup, -1);
    int status = sqlite3_backup_finish(backup);
    return status == SQLITE_OK ? leave_wal_mode(to) : status;
}

// A reader keeps the file from leaving WAL mode, and within a transaction even from taking in the
// log. It may keep that file: a copy takes its name. The log has the same pages as the copy, so it
// does no harm until it is removed.
static bool replace_with_copy(struct recording *recording, struct error *error)
{
    struct arena names = {0};
    const char *file = arena_format(&names, "%s/" RECORDING_FILE, recording->folder);
    const char *copy = arena_format(&names, "%s-copy", file);
    sqlite3 *database = NULL;
    close(open(copy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    int status = sqlite3_open_v2(copy, &database, SQLITE_OPEN_READWRITE, NULL);
    status = status == SQLITE_OK ? copy_pages(recording->database, database) : status;
    sqlite3_close(database);
    bool is_replaced = status == SQLITE_OK && rename(copy, file) == 0;
    if (is_replaced) {
        unlink(arena_format(&names, "%s-wal", file));
        unlink(arena_format(&names, "%s-shm", file));
    } else {
        error_format(error, "another program has %s open, and it cannot be copied: %s", file,
                     status == SQLITE_OK ? "renaming failed" : sqlite3_errstr(status));
        unlink(copy);
    }
    arena_fini(&names);
    return is_replaced;
}

bool recording_finish(struct recording *recording, int64_t length_ns, struct error *error)
{
    sqlite3_busy_timeout(recording->database, READER_PATIENCE_MS);
    sql_write(recording, "UPDATE run SET length_ns = ?, finished = 1", VALUES(INTEGER(length_ns)));
    sql_script(recording, "PRAGMA incremental_vacuum; COMMIT");
    if (!recording_check(recording, error))
        return false;
    // This needs every other connection gone, and does not wait for them.
    for (int waited_ms = 0; waited_ms < FINISH_PATIENCE_MS; waited_ms += sqlite3_sleep(20))
        if (leave_wal_mode(recording->database) == SQLITE_OK)
            return true;
    return replace_with_copy(recording, error);
}
