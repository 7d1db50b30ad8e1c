#include "store/recording.h"

#include "common/file.h"
#include "common/text.h"
#include "store/sources.h"
#include "store/sql.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef XFS_SUPER_MAGIC // in a portable build's headers
#define XFS_SUPER_MAGIC 0x58465342
#endif

#define APPLICATION_ID 0x70726f66 // "prof"
#define ZFS_SUPER_MAGIC 0x2fc12fc1

static const char schema[] = {
#include "schema.sql.inc"
};

static const char windows_schema[] = {
#include "windows.sql.inc"
};

static const char continuous_schema[] = {
#include "continuous.sql.inc"
};

static const char upgrade[] = {
#include "upgrade.sql.inc"
};

static struct recording *create(void)
{
    struct recording *recording = NEW(struct recording);
    recording->lock_fd = -1;
    recording->scope.time = ALL_TIME;
    return recording;
}

static bool open_database(struct recording *recording, int flags, int patience_ms,
                          struct error *error)
{
    char path[PATH_MAX];
    if (!path_join(recording->folder, RECORDING_FILE, path, error))
        return false;
    if (sqlite3_open_v2(path, &recording->database, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        sql_fail(recording);
    sqlite3_busy_timeout(recording->database, patience_ms);
    // The log then lasts as long as the run is unfinished, and its absence says something.
    sqlite3_db_config(recording->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sql_script(recording, "PRAGMA trusted_schema = OFF");
    return recording_check(recording, error);
}

static bool read_header(struct recording *recording, struct run *run, struct error *error)
{
    int64_t application = sql_integer(recording, "PRAGMA application_id", NULL);
    int64_t format = recording->format = sql_integer(recording, "PRAGMA user_version", NULL);
    if (!recording_check(recording, error))
        return false;
    if (application != APPLICATION_ID)
        return FAIL(error, recording->is_damaged ? BEYOND_READING : NOT_A_RECORDING,
                    recording->folder);
    if (format > RECORDING_FORMAT)
        return FAIL(
            error, "the recording in %s has format %d, and this program reads up to %d; upgrade it",
            recording->folder, (int)format, RECORDING_FORMAT);
    recording->is_continuous =
        sql_integer(recording, "SELECT 1 FROM sqlite_schema WHERE name = 'jobs'", NULL);
    recording_read_run(recording, run);
    return recording_check(recording, error) &&
           ((run->nominal_period_ns >= MIN_PERIOD_NS && run->nominal_period_ns <= MAX_PERIOD_NS) ||
            FAIL(error, BEYOND_READING, recording->folder));
}

static void prepare_to_read(struct recording *recording)
{
    // A view in the place of a table could compute for ever.
    sqlite3_db_config(recording->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    recording->forgives_damage = true;
    sql_script(recording, "PRAGMA query_only = ON; SELECT count(*) FROM sqlite_schema");
    // This is what makes SQLite read a file that is shorter than its header says.
    if (recording->is_damaged)
        sql_script(recording, "PRAGMA writable_schema = ON");
}

static bool is_log_missing(struct recording *recording)
{
    struct stat log;
    const char *name = sqlite3_filename_wal(sqlite3_db_filename(recording->database, "main"));
    return sql_integer(recording, "SELECT journal_mode = 'wal' FROM pragma_journal_mode", NULL) &&
           (stat(name, &log) != 0 || !log.st_size);
}

// A coordinator that was killed within a commit, on a disk that has no write-ahead log, leaves a
// journal. SQLite reads nothing until a writer has rolled that back.
static void undo_interrupted_commit(struct recording *recording, const char *file)
{
    const char *any_read = "PRAGMA user_version";
    if (sqlite3_exec(recording->database, any_read, NULL, NULL, NULL) == SQLITE_OK ||
        sqlite3_extended_errcode(recording->database) != SQLITE_READONLY_ROLLBACK)
        return;
    sqlite3 *writer;
    if (sqlite3_open_v2(file, &writer, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK)
        sqlite3_exec(writer, any_read, NULL, NULL, NULL);
    sqlite3_close(writer);
}

struct recording *recording_open_temporary(void)
{
    struct recording *recording = create();
    snprintf(recording->folder, sizeof recording->folder, "a temporary file");
    recording->format = RECORDING_FORMAT;
    if (sqlite3_open_v2("", &recording->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        sql_fail(recording);
    sql_script(recording, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; BEGIN");
    sql_script(recording, schema);
    sql_script(recording, windows_schema);
    return recording;
}

static void add_windows(struct recording *recording)
{
    char statement[64];
    snprintf(statement, sizeof statement, "PRAGMA user_version = %d", RECORDING_FORMAT);
    sql_script(recording, windows_schema);
    sql_script(recording, statement);
    recording->format = RECORDING_FORMAT;
}

bool recording_open(const char *path, struct recording **recording, struct run *run,
                    struct error *error)
{
    *recording = create();
    char *folder = (*recording)->folder, file[PATH_MAX];
    struct stat status;
    if (!realpath(path, folder) || stat(folder, &status) != 0)
        return FAIL(error, "cannot open the run %s: %m", path);
    if (!S_ISDIR(status.st_mode))
        *strrchr(folder, '/') = 0;
    if (!path_join(folder, RECORDING_FILE, file, error))
        return false;
    if (access(file, R_OK) != 0)
        return FAIL(error, "cannot read %s: %m; give the folder that profcoord wrote", file);
    if (!open_database(*recording, SQLITE_OPEN_READONLY, READER_PATIENCE_MS, error))
        return false;
    undo_interrupted_commit(*recording, file);
    prepare_to_read(*recording);
    if (!read_header(*recording, run, error))
        return false;
    (*recording)->lacks_log = !run->is_finished && is_log_missing(*recording);
    return true;
}

bool recording_lacks_log(const struct recording *recording)
{
    return recording->lacks_log;
}

bool recording_protect(const char *path, struct error *error)
{
    char real[PATH_MAX];
    return !path || !realpath(path, real) ||
           !text_starts_with(path_basename(real), RECORDING_FILE) ||
           FAIL(error, "%s is part of a recording, which is never overwritten; choose another name",
                path);
}

// WAL needs memory shared among its users, which hosts that share a folder do not have.
static bool is_on_local_disk(int fd)
{
    static const long local[] = {EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                 TMPFS_MAGIC,          ZFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                 OVERLAYFS_SUPER_MAGIC};
    struct statfs disk = {0};
    fstatfs(fd, &disk);
    for (size_t i = 0; i < COUNT_OF(local); i++)
        if (disk.f_type == local[i])
            return true;
    return false;
}

static bool claim_folder(struct recording *recording, const char *folder, struct error *error)
{
    char path[PATH_MAX];
    if (!folder_create(folder, error) || !path_join(folder, RECORDING_FILE, path, error))
        return false;
    if (!realpath(folder, recording->folder) ||
        (recording->lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL(error, "cannot open the folder %s: %m", folder);
    if (flock(recording->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(error, "another coordinator is writing to %s; choose another --out", folder);
    if (access(path, F_OK) != 0 && !folder_claim(folder, error))
        return false;
    // Stacks are the user's business, and SQLite would let everyone read them.
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 ? close(fd) == 0 : FAIL(error, "cannot write %s: %m", path);
}

static void prepare_to_write(struct recording *recording, const struct run *run)
{
    sql_script(recording, is_on_local_disk(recording->lock_fd) ? "PRAGMA journal_mode = WAL"
                                                               : "PRAGMA journal_mode = DELETE");
    // Spilling to the file in mid-transaction would have to wait for readers.
    sql_script(recording, "PRAGMA synchronous = FULL; PRAGMA cache_spill = OFF");
    // Some builds would write zeros over every batch that is deleted.
    sql_script(recording, "PRAGMA secure_delete = FAST");
    // A slow reader makes the log grow, and it would never shrink.
    sql_script(recording, "PRAGMA journal_size_limit = 16777216");
    sqlite3_busy_timeout(recording->database, WRITER_PATIENCE_MS);
    recording_put_settings(recording, &run->settings); // so that the log is never empty
    sql_script(recording, "COMMIT");
}

bool recording_open_for_writing(const char *folder, struct recording **opened, struct run *run,
                                struct error *error)
{
    struct recording *recording = *opened = create();
    if (!claim_folder(recording, folder, error) ||
        !open_database(recording, SQLITE_OPEN_READWRITE, READER_PATIENCE_MS, error))
        return false;
    sources_define_functions(recording);
    if (sql_integer(recording, "SELECT count(*) FROM sqlite_schema", NULL) == 0) {
        char header[128];
        // Batches are deleted once they are in windows, and a finished file gives their pages back.
        snprintf(header, sizeof header,
                 "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = %d",
                 APPLICATION_ID);
        sql_script(recording, header);
        sql_script(recording, schema);
        add_windows(recording);
        sql_write(recording,
                  "INSERT INTO run (id, written_by, host, boot_id, started_real_ns,"
                  "  started_monotonic_ns, nominal_period_ns) VALUES (?, ?, ?, ?, ?, ?, ?)",
                  VALUES(INTEGER(run->id), TEXT(PROFCOORD_VERSION), TEXT(run->host),
                         TEXT(run->boot_id), INTEGER(run->started_real_ns),
                         INTEGER(run->started_monotonic_ns), INTEGER(run->nominal_period_ns)));
        recording_put_settings(recording, &run->settings);
        sql_script(recording, "COMMIT");
    }
    if (!read_header(recording, run, error))
        return false;
    if (run->is_finished)
        return true;
    if (recording->format == 1) {
        sql_script(recording, "BEGIN IMMEDIATE");
        sql_script(recording, upgrade);
        add_windows(recording);
        sql_script(recording, "COMMIT");
    }
    prepare_to_write(recording, run);
    return recording_check(recording, error);
}

void recording_make_continuous(struct recording *recording, struct run *run)
{
    sql_write(recording, "UPDATE run SET finished = 0", NULL);
    if (!recording->is_continuous)
        sql_script(recording, continuous_schema);
    sql_script(recording, "COMMIT");
    run->is_continuous = recording->is_continuous = true;
    if (run->is_finished)
        prepare_to_write(recording, run);
    run->is_finished = false;
}

void recording_set_scope(struct recording *recording, struct recording_scope scope)
{
    recording->scope = scope;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    sql_finalize_statements(recording);
    sqlite3_close(recording->database);
    if (recording->lock_fd >= 0)
        close(recording->lock_fd);
    free(recording);
}

const char *recording_folder(const struct recording *recording)
{
    return recording->folder;
}

bool recording_check(const struct recording *recording, struct error *error)
{
    if (recording->has_failed)
        *error = recording->failure;
    return !recording->has_failed;
}

bool recording_is_damaged(const struct recording *recording)
{
    return recording->is_damaged;
}

const char *const *recording_list_files(const char *folder, struct arena *arena)
{
    static const char *const suffixes[] = {"", "-journal", "-wal", "-shm"};
    const char **paths = ARENA_NEW(arena, const char *, COUNT_OF(suffixes) + 1);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        paths[i] = arena_format(arena, "%s/" RECORDING_FILE "%s", folder, suffixes[i]);
    return paths;
}

void recording_remove(const char *folder)
{
    struct arena arena = {0};
    for (const char *const *path = recording_list_files(folder, &arena); *path; path++)
        unlink(*path);
    arena_fini(&arena);
}
