#include "store/censuses.h"

#include "model/census.h"
#include "store/processes.h"
#include "store/sql.h"
#include "wire/message.h"

void recording_add_census(struct recording *recording, const struct agent_row *agent,
                          const Wire__Delivery *delivery, const Wire__Census *census)
{
    struct buffer bytes = {0};
    Wire__Census bare = *census;
    bare.process = NULL;
    message_pack_compressed(&bare.base, &bytes);
    sql_write(recording,
              "INSERT INTO censuses VALUES (NULL, ?1, coalesce("
              "  ?3 + (SELECT offset_ns FROM probes WHERE agent = ?2 AND monotonic_ns <= ?3"
              "    ORDER BY monotonic_ns DESC LIMIT 1),"
              "  ?4 - (SELECT started_real_ns FROM run)), ?5, ?6)",
              VALUES(INTEGER(processes_put(recording, agent->id, census->process, false)),
                     INTEGER(agent->id), INTEGER(census->time_ns),
                     INTEGER(census->time_ns + (delivery->real_end_ns - delivery->end_ns)),
                     INTEGER(MIN(census_private_bytes(census), (double)MAX_TIME_NS)),
                     BLOB(bytes.bytes, bytes.size)));
    buffer_fini(&bytes);
}

void recording_list_censuses(struct recording *recording, int64_t from_ns, int64_t to_ns,
                             size_t limit, struct arena *arena, census_rows *rows)
{
    if (recording->format == 1)
        return;
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT taken.id, node, run_ns, private_bytes, " PROCESS_COLUMNS
                  "  FROM (SELECT id, process, run_ns, private_bytes FROM censuses"
                  "    WHERE run_ns >= ? AND run_ns < ? ORDER BY id DESC LIMIT ?) AS taken"
                  "  JOIN processes ON process = processes.id ORDER BY process, run_ns",
                  VALUES(INTEGER(from_ns), INTEGER(to_ns), INTEGER(limit)));
    while (sql_step(recording, query)) {
        struct row row = {query, 0, arena};
        struct census_row census = {.id = row_integer(&row)};
        census.node = row_integer(&row);
        census.time_ns = row_time(&row);
        census.private_bytes = row_count(&row);
        census.process = processes_read_row(&row);
        array_push(rows, census);
    }
}

const Wire__Census *recording_read_census(struct recording *recording, int64_t id,
                                          struct arena *arena)
{
    struct buffer bytes = {0};
    sqlite3_stmt *query =
        sql_query(recording, "SELECT data FROM censuses WHERE id = ?", VALUES(INTEGER(id)));
    while (sql_step(recording, query))
        row_blob(&(struct row){.query = query}, &bytes);
    const Wire__Census *census =
        bytes.size
            ? message_unpack_compressed(&wire__census__descriptor, bytes.bytes, bytes.size, arena)
            : NULL;
    buffer_fini(&bytes);
    return census;
}
