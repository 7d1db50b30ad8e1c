#include "store/node_lookup.h"

#include "common/text.h"
#include "store/sql.h"

#define NODES                                                                                    \
    "SELECT name, id, given_name, machine, host, place, gpus, head, sampled, paused, connected," \
    "  flushed, turn_ns, interruptions FROM nodes"

static struct node_row read_node(sqlite3_stmt *query, struct arena *arena)
{
    struct row row = {query, 0, arena};
    struct node_row node = {.name = row_text(&row)};
    node.id = row_integer(&row);
    node.given_name = row_text(&row);
    node.machine = row_text(&row);
    node.host = row_text(&row);
    node.fingerprint = row_integer(&row);
    node.gpus = row_integer(&row);
    node.is_head = row_integer(&row);
    node.is_sampled = row_integer(&row);
    node.is_paused = row_integer(&row);
    node.is_connected = row_integer(&row);
    node.is_flushed = row_integer(&row);
    node.turn_ns = row_time(&row);
    node.interruptions = row_count(&row);
    return node;
}

bool recording_find_node(struct recording *recording, int64_t id, struct arena *arena,
                         struct node_row *node)
{
    *node = (struct node_row){0};
    sqlite3_stmt *query = sql_query(recording, NODES " WHERE id = ?", VALUES(INTEGER(id)));
    while (sql_step(recording, query))
        *node = read_node(query, arena);
    return node->name;
}

bool recording_has_node_named(struct recording *recording, const char *name)
{
    return sql_integer(recording, "SELECT 1 FROM nodes WHERE name = ?", VALUES(TEXT(name)));
}

void recording_read_present_nodes(struct recording *recording, struct arena *arena,
                                  node_rows *nodes)
{
    sqlite3_stmt *query =
        sql_query(recording, NODES " WHERE connected OR sampled ORDER BY id", NULL);
    while (sql_step(recording, query))
        array_push(nodes, read_node(query, arena));
}

void recording_read_namesakes(struct recording *recording, const char *given_name,
                              const char *machine, struct arena *arena, node_rows *nodes)
{
    // Only names have an index. Each is the given one, perhaps with '#' and more after it.
    sqlite3_stmt *query = sql_query(recording,
                                    NODES " WHERE name >= ?1 AND name < ?1 || '$'"
                                          "  AND given_name = ?1 AND machine = ?2 ORDER BY +id",
                                    VALUES(TEXT(given_name), TEXT(machine)));
    while (sql_step(recording, query))
        array_push(nodes, read_node(query, arena));
}

void recording_read_matching_nodes(struct recording *recording, char *const *patterns, size_t count,
                                   struct arena *arena, node_rows *nodes)
{
    sqlite3_stmt *query = sql_query(recording, NODES " ORDER BY id", NULL);
    while (sql_step(recording, query)) {
        size_t i = 0;
        while (i < count && !text_matches(patterns[i], sql_text(query, 0)))
            i++;
        if (i < count)
            array_push(nodes, read_node(query, arena));
    }
}

void recording_pause_every_node(struct recording *recording, bool is_paused)
{
    sql_write(recording, "UPDATE nodes SET paused = ?1 WHERE paused != ?1",
              VALUES(INTEGER(is_paused)));
    sql_write(recording, "UPDATE processes SET singled_out = 0 WHERE alive AND singled_out", NULL);
}
