#include "store/blobs.h"

#include "store/sql.h"

#include <string.h>

static void copy_out(struct blobs *blobs, struct recording *recording, sqlite3_stmt *query)
{
    while (sql_step(recording, query)) {
        const void *data = sqlite3_column_blob(query, 0);
        size_t size = sqlite3_column_bytes(query, 0);
        ProtobufCBinaryData blob = {size, arena_allocate(&blobs->arena, size, 1)};
        if (size)
            memcpy(blob.data, data, size);
        array_push(&blobs->list, blob);
    }
}

void blobs_init(struct blobs *blobs, struct recording *recording, int64_t segment,
                bool totals_will_do)
{
    *blobs = (struct blobs){0};
    const struct value *id = VALUES(INTEGER(segment));
    if (totals_will_do)
        copy_out(blobs, recording,
                 sql_query(recording, "SELECT data FROM totals WHERE segment = ?", id));
    blobs->are_totals = blobs->list.count;
    if (!blobs->are_totals)
        copy_out(
            blobs, recording,
            sql_query(recording, "SELECT data FROM batches WHERE segment = ? ORDER BY id", id));
}

void blobs_fini(struct blobs *blobs)
{
    array_fini(&blobs->list);
    arena_fini(&blobs->arena);
}

bool blobs_decode(const struct blobs *blobs, struct decoder *decoder)
{
    array_each(blob, &blobs->list)
        if (!(blobs->are_totals ? decoder_add_totals : decoder_add_batch)(decoder, blob->data,
                                                                          blob->len))
            return false;
    return true;
}
