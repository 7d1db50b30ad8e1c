#include "store/sql.h"

#include "common/log.h"
#include "common/text.h"
#include "model/sample.h"

#define LOCK_NOTICE_NS SECOND
#define LOCK_PATIENCE_NS (10 * MINUTE)

void sql_fail(struct recording *recording)
{
    int status = sqlite3_errcode(recording->database);
    recording->is_damaged |= status == SQLITE_CORRUPT;
    if (recording->has_failed || (status == SQLITE_CORRUPT && recording->forgives_damage))
        return;
    recording->has_failed = true;
    if (status == SQLITE_NOTADB)
        error_format(&recording->failure, NOT_A_RECORDING, recording->folder);
    else if (recording->is_damaged)
        error_format(&recording->failure, BEYOND_READING, recording->folder);
    else if (status == SQLITE_FULL)
        error_format(&recording->failure, "the disk that holds %s is full", recording->folder);
    else
        error_format(&recording->failure, "the recording in %s: %s", recording->folder,
                     sqlite3_errmsg(recording->database));
}

void sql_script(struct recording *recording, const char *script)
{
    if (!recording->has_failed && sqlite3_exec(recording->database, script, NULL, NULL, NULL))
        sql_fail(recording);
}

void sql_finalize_statements(struct recording *recording)
{
    for (sqlite3_stmt *each;
         recording->database && (each = sqlite3_next_stmt(recording->database, NULL));)
        sqlite3_finalize(each);
    map_fini(&recording->statements);
}

static int bind(sqlite3_stmt *query, int index, const struct value *value)
{
    switch (value->type) {
    case VALUE_REAL:
        return sqlite3_bind_double(query, index, value->real);
    case VALUE_TEXT:
        return sqlite3_bind_text(query, index, value->bytes, -1, SQLITE_STATIC);
    case VALUE_BLOB:
        return sqlite3_bind_blob64(query, index, value->bytes ? value->bytes : "", value->integer,
                                   SQLITE_STATIC);
    default:
        return sqlite3_bind_int64(query, index, value->integer);
    }
}

sqlite3_stmt *sql_query(struct recording *recording, const char *text, const struct value *values)
{
    if (recording->has_failed)
        return NULL;
    sqlite3_stmt *query = map_get_pointer(&recording->statements, (uintptr_t)text);
    if (!query && sqlite3_prepare_v2(recording->database, text, -1, &query, NULL) != SQLITE_OK) {
        sql_fail(recording);
        return NULL;
    }
    map_put_pointer(&recording->statements, (uintptr_t)text, query);
    for (int i = 0; values && values[i].type != VALUE_END; i++)
        if (bind(query, i + 1, &values[i]) != SQLITE_OK)
            sql_fail(recording);
    return query;
}

bool sql_step(struct recording *recording, sqlite3_stmt *query)
{
    int status = recording->has_failed || !query ? SQLITE_DONE : sqlite3_step(query);
    if (status == SQLITE_ROW)
        return true;
    if (status != SQLITE_DONE)
        sql_fail(recording);
    sqlite3_reset(query);
    return false;
}

int64_t sql_integer(struct recording *recording, const char *text, const struct value *values)
{
    sqlite3_stmt *query = sql_query(recording, text, values);
    if (!sql_step(recording, query))
        return 0;
    int64_t first = sqlite3_column_int64(query, 0);
    if (sqlite3_reset(query) != SQLITE_OK)
        sql_fail(recording);
    return first;
}

// Nothing can be stored while somebody else holds the write lock, and agents spool meanwhile.
static void begin(struct recording *recording)
{
    int64_t start_ns = clock_monotonic_ns(), waited_ns = 0;
    int status;
    while ((status = sqlite3_exec(recording->database, "BEGIN IMMEDIATE", NULL, NULL, NULL)) ==
               SQLITE_BUSY &&
           waited_ns < LOCK_PATIENCE_NS) {
        bool has_told = waited_ns >= LOCK_NOTICE_NS;
        waited_ns = clock_monotonic_ns() - start_ns;
        if (!has_told && waited_ns >= LOCK_NOTICE_NS)
            log_line("waiting for another program to end its transaction in %s", recording->folder);
    }
    if (status != SQLITE_OK)
        sql_fail(recording);
}

int64_t sql_write(struct recording *recording, const char *text, const struct value *values)
{
    if (!recording->has_failed && sqlite3_get_autocommit(recording->database))
        begin(recording);
    return sql_integer(recording, text, values);
}

const char *sql_text(sqlite3_stmt *query, int column)
{
    const unsigned char *text = sqlite3_column_text(query, column);
    return text ? (const char *)text : "";
}

int64_t row_integer(struct row *row)
{
    return sqlite3_column_int64(row->query, row->column++);
}

int64_t row_time(struct row *row)
{
    int64_t time_ns = row_integer(row);
    return CLAMP(time_ns, -MAX_TIME_NS, MAX_TIME_NS);
}

int64_t row_count(struct row *row)
{
    int64_t count = row_time(row);
    return MAX(count, 0);
}

const char *row_text(struct row *row)
{
    char *text = arena_text(row->arena, sql_text(row->query, row->column++));
    text_make_valid(text);
    return text;
}

void row_blob(struct row *row, struct buffer *bytes)
{
    const void *data = sqlite3_column_blob(row->query, row->column);
    buffer_truncate(bytes, 0);
    buffer_append(bytes, data, sqlite3_column_bytes(row->query, row->column++));
}
