#include "store/sources.h"

#include "common/text.h"
#include "store/sql.h"
#include "wire/message.h"

#include <sodium.h>
#include <string.h>

static bool expand_text(const void *data, size_t size, struct buffer *plain)
{
    return expanded_size(data, size) <= MAX_SOURCE_SIZE && expand_bytes(data, size, plain);
}

// Each line of `ours`, or where that is empty, of `theirs`.
static void join_lines(const char *ours, const char *theirs, struct buffer *joined)
{
    while ((*ours || *theirs) && joined->size < MAX_SOURCE_SIZE) {
        size_t our_length = strcspn(ours, "\n"), their_length = strcspn(theirs, "\n");
        buffer_append(joined, our_length ? ours : theirs, our_length ? our_length : their_length);
        ours += our_length;
        theirs += their_length;
        buffer_append_text(joined, *ours || *theirs ? "\n" : "");
        ours += *ours != 0;
        theirs += *theirs != 0;
    }
    buffer_truncate(joined, MIN(joined->size, MAX_SOURCE_SIZE));
}

// Gives the first text, with the lines of the second that it lacks.
static void join_excerpts(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    struct buffer texts[2] = {0}, joined = {0}, compressed = {0};
    bool are_sound = true;
    for (int i = 0; i < count; i++) {
        const void *data = sqlite3_value_blob(arguments[i]);
        are_sound &= expand_text(data, sqlite3_value_bytes(arguments[i]), &texts[i]);
    }
    if (are_sound)
        join_lines(buffer_text(&texts[0]), buffer_text(&texts[1]), &joined);
    if (joined.size > texts[0].size) {
        compress_bytes(joined.bytes, joined.size, &compressed);
        sqlite3_result_blob64(call, compressed.bytes, compressed.size, free);
    } else {
        sqlite3_result_value(call, arguments[0]);
    }
    buffer_fini(&texts[0]);
    buffer_fini(&texts[1]);
    buffer_fini(&joined);
}

void sources_define_functions(struct recording *recording)
{
    sqlite3_create_function(recording->database, "join_excerpts", 2,
                            SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, join_excerpts, NULL, NULL);
}

void recording_add_source(struct recording *recording, const struct agent_row *agent,
                          const Wire__Source *source)
{
    // The excerpts of one file, from every node, add up in one text.
    uint8_t hash[SOURCE_FINGERPRINT_SIZE];
    if (source->fingerprint.len == sizeof hash)
        memcpy(hash, source->fingerprint.data, sizeof hash);
    else
        crypto_generichash(hash, sizeof hash, source->text.data, source->text.len, NULL, 0);
    sql_write(recording,
              "INSERT INTO texts (hash, data) VALUES (?1, ?2)"
              "  ON CONFLICT (hash) DO UPDATE SET data = join_excerpts(data, ?2) WHERE ?3",
              VALUES(BLOB(hash, sizeof hash), BLOB(source->text.data, source->text.len),
                     INTEGER(source->fingerprint.len == sizeof hash)));
    // An agent that has started again may call another version the node's own.
    sql_write(
        recording,
        "INSERT OR IGNORE INTO sources SELECT ?1, ?2, CASE WHEN ?4 OR EXISTS ("
        "    SELECT * FROM sources WHERE path = ?2 AND node = ?1 AND pid = 0 AND text != texts.id)"
        "  THEN ?3 ELSE 0 END, id, ?5, ?6 FROM texts WHERE hash = ?7",
        VALUES(INTEGER(agent->node), TEXT(source->path), INTEGER(source->pid),
               INTEGER(source->is_exception), TEXT(source->commit), INTEGER(source->has_changed),
               BLOB(hash, sizeof hash)));
}

void recording_read_sources(struct recording *recording,
                            void (*take)(void *context, const struct source *source), void *context)
{
    sqlite3_stmt *query = sql_query(recording,
                                    "SELECT node, pid, path, git_commit, text, changed FROM sources"
                                    "  ORDER BY path LIKE '%/lib/python%'",
                                    NULL);
    while (sql_step(recording, query)) {
        struct arena arena = {0};
        struct row row = {query, 0, &arena};
        struct source source;
        source.node = row_integer(&row);
        source.pid = row_integer(&row);
        source.path = row_text(&row);
        source.commit = row_text(&row);
        source.text = row_integer(&row);
        source.has_changed = row_integer(&row);
        take(context, &source);
        arena_fini(&arena);
    }
}

size_t recording_read_source_text(struct recording *recording, int64_t text, struct buffer *plain)
{
    size_t size = 0;
    sqlite3_stmt *query =
        sql_query(recording, "SELECT data FROM texts WHERE id = ?", VALUES(INTEGER(text)));
    while (sql_step(recording, query)) {
        const void *data = sqlite3_column_blob(query, 0);
        size = sqlite3_column_bytes(query, 0);
        if (!expand_text(data, size, plain)) {
            buffer_truncate(plain, 0);
            recording->is_damaged = true;
        }
    }
    if (plain->size)
        text_make_valid((char *)plain->bytes);
    return size;
}
