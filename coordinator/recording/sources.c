#include "recording/sources.h"

#include "common/text.h"
#include "proto/message.h"
#include "recording/sql.h"

#include <sodium.h>

void recording_add_source(struct recording *recording, const struct agent_row *agent,
                          const Wire__Source *source)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    crypto_generichash(hash, sizeof hash, source->text.data, source->text.len, NULL, 0);
    sql_write(recording, "INSERT OR IGNORE INTO texts (hash, data) VALUES (?, ?)",
              VALUES(BLOB(hash, sizeof hash), BLOB(source->text.data, source->text.len)));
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
        if (expanded_size(data, size) > MAX_SOURCE_SIZE || !expand_bytes(data, size, plain))
            buffer_truncate(plain, 0);
    }
    if (plain->size)
        text_make_valid((char *)plain->bytes);
    return size;
}
