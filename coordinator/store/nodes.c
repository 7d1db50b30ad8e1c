// The tables of nodes and of their agents.
#include "store/recording.h"

#include "store/sql.h"

void recording_put_node(struct recording *recording, struct node_row *node)
{
    if (!node->id)
        node->id = sql_write(recording,
                             "INSERT INTO nodes (machine, given_name, name, host)"
                             "  VALUES (?, ?, ?, ?) RETURNING id",
                             VALUES(TEXT(node->machine), TEXT(node->given_name), TEXT(node->name),
                                    TEXT(node->host)));
    sql_write(recording,
              "UPDATE nodes SET place = ?, gpus = ?, head = ?, sampled = ?, paused = ?,"
              "  connected = ?, flushed = ?, turn_ns = ?, interruptions = ? WHERE id = ?",
              VALUES(INTEGER(node->fingerprint), INTEGER(node->gpus), INTEGER(node->is_head),
                     INTEGER(node->is_sampled), INTEGER(node->is_paused),
                     INTEGER(node->is_connected), INTEGER(node->is_flushed), INTEGER(node->turn_ns),
                     INTEGER(node->interruptions), INTEGER(node->id)));
}

static struct node_counts read_counts(struct row *row)
{
    struct node_counts counts;
    counts.samples = row_count(row);
    counts.ticks = row_count(row);
    counts.late_ticks = row_count(row);
    counts.stack_reads = row_count(row);
    counts.torn_reads = row_count(row);
    counts.events = row_count(row);
    counts.dropped_events = row_count(row);
    counts.native_reads = row_count(row);
    counts.native_misses = row_count(row);
    counts.stored_ns = row_count(row);
    counts.gap_ns = row_count(row);
    counts.lost_batches = row_count(row);
    counts.lost_ns = row_count(row);
    counts.longest_period_ns = row_count(row);
    counts.slowed_period_ns = row_count(row);
    counts.round_trip_ns = row_count(row);
    return counts;
}

// A loss is known only once its node is heard again.
#define IN_SCOPE "node = ?1 AND run_ns >= ?2 AND run_ns - lost_ns - gap_ns < ?3"

static void count_incidents(struct recording *recording, struct node_row *node)
{
    struct time_range time = recording->scope.time;
    sqlite3_stmt *query = sql_query(
        recording,
        "SELECT total(lost_ns), total(lost_batches), total(gap_ns), total(dropped_events),"
        "  max(slowed_period_ns), total(interruptions) FROM incidents WHERE " IN_SCOPE,
        VALUES(INTEGER(node->id), INTEGER(time.start_ns), INTEGER(time.end_ns)));
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        node->counts.lost_ns = row_count(&row);
        node->counts.lost_batches = row_count(&row);
        node->counts.gap_ns = row_count(&row);
        node->counts.dropped_events = row_count(&row);
        node->counts.slowed_period_ns = row_count(&row);
        node->interruptions = row_count(&row);
    }
}

// Unlike sum(), total() cannot overflow.
#define NODES_WHERE(condition)                                                              \
    "SELECT nodes.id, machine, given_name, name, host, place, gpus, head, sampled, paused," \
    "  connected, flushed, turn_ns, interruptions, total(samples), total(ticks),"           \
    "  total(late_ticks), total(stack_reads), total(torn_reads), total(events),"            \
    "  total(dropped_events), total(native_reads), total(native_misses),"                   \
    "  total(stored_ns), total(gap_ns), total(lost_batches), total(lost_ns),"               \
    "  max(longest_period_ns), max(slowed_period_ns), min(round_trip_ns)"                   \
    "  FROM nodes LEFT JOIN agents ON node = nodes.id WHERE " condition                     \
    " GROUP BY nodes.id ORDER BY nodes.id"

static bool has_scope(const struct recording *recording)
{
    return recording->is_continuous &&
           (recording->scope.time.start_ns || recording->scope.time.end_ns < INT64_MAX);
}

static sqlite3_stmt *query_nodes(struct recording *recording)
{
    struct recording_scope scope = recording->scope;
    if (scope.job)
        return sql_query(recording,
                         NODES_WHERE("nodes.id IN (SELECT node FROM job_members WHERE job = ?)"),
                         VALUES(INTEGER(scope.job)));
    if (!has_scope(recording))
        return sql_query(recording, NODES_WHERE("1"), NULL);
    return sql_query(recording,
                     NODES_WHERE("nodes.id IN (SELECT node FROM node_times JOIN nodes ON node = id "
                                 "WHERE (connected OR last_ns >= ?) AND first_ns < ?)"),
                     VALUES(INTEGER(scope.time.start_ns), INTEGER(scope.time.end_ns)));
}

void recording_read_nodes(struct recording *recording, struct arena *arena, node_rows *nodes)
{
    sqlite3_stmt *query = query_nodes(recording);
    while (sql_step(recording, query)) {
        struct row row = {query, 0, arena};
        struct node_row node;
        node.id = row_integer(&row);
        node.machine = row_text(&row);
        node.given_name = row_text(&row);
        node.name = row_text(&row);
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
        node.counts = read_counts(&row);
        if (has_scope(recording))
            count_incidents(recording, &node);
        array_push(nodes, node);
    }
}

bool recording_find_agent(struct recording *recording, uint64_t instance, struct agent_row *agent)
{
    *agent = (struct agent_row){0};
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT agents.id, agents.node, sequence, segments.id, number FROM agents"
                  "  LEFT JOIN segments ON agent = agents.id AND stage = 'open' WHERE instance = ?",
                  VALUES(INTEGER(instance)));
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        agent->id = row_integer(&row);
        agent->node = row_integer(&row);
        agent->sequence = row_integer(&row);
        agent->segment = row_integer(&row);
        agent->segment_number = row_integer(&row);
    }
    return agent->id;
}

void recording_add_agent(struct recording *recording, int64_t node, uint64_t instance,
                         const char *boot_id, struct agent_row *agent)
{
    *agent = (struct agent_row){.node = node};
    agent->id = sql_write(
        recording, "INSERT INTO agents (node, instance, boot_id) VALUES (?, ?, ?) RETURNING id",
        VALUES(INTEGER(node), INTEGER(instance), TEXT(boot_id)));
}

void recording_move_agent(struct recording *recording, struct agent_row *agent, int64_t node)
{
    const struct value *values = VALUES(INTEGER(node), INTEGER(agent->id));
    sql_write(recording, "UPDATE agents SET node = ? WHERE id = ?", values);
    sql_write(recording, "UPDATE segments SET node = ? WHERE agent = ?", values);
    sql_write(recording, "UPDATE processes SET node = ? WHERE agent = ?", values);
    agent->node = node;
}

void recording_read_notices(struct recording *recording, int64_t node, struct arena *arena,
                            text_list *notices)
{
    struct time_range time = recording->scope.time;
    sqlite3_stmt *query =
        has_scope(recording)
            ? sql_query(recording,
                        "SELECT DISTINCT message FROM incidents WHERE " IN_SCOPE
                        " AND message NOT NULL LIMIT 16",
                        VALUES(INTEGER(node), INTEGER(time.start_ns), INTEGER(time.end_ns)))
            : sql_query(recording,
                        "SELECT DISTINCT message FROM agents JOIN notices ON agent = id"
                        "  WHERE node = ? LIMIT 16",
                        VALUES(INTEGER(node)));
    notices->count = 0;
    while (sql_step(recording, query))
        array_push(notices, row_text(&(struct row){query, 0, arena}));
}

bool recording_has_notice(struct recording *recording, const char *message)
{
    return sql_integer(recording, "SELECT 1 FROM notices WHERE message = ?", VALUES(TEXT(message)));
}

struct store_health recording_read_health(struct recording *recording, int64_t since_ns,
                                          int64_t now_ns)
{
    struct store_health health = {0};
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT * FROM (SELECT count(*), total(sampled) FROM nodes WHERE connected),"
                  "  (SELECT total(lost_ns), total(gap_ns), total(interruptions) FROM incidents "
                  "WHERE run_ns >= ?),"
                  "  (SELECT ? - min(run_start_ns + end_ns - start_ns) FROM segments WHERE stage "
                  "!= 'stored' AND stage = 'closed' AND window_id IS NULL)",
                  VALUES(INTEGER(since_ns), INTEGER(now_ns)));
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        health.connected = row_count(&row);
        health.sampled = row_count(&row);
        health.lost_ns = row_count(&row);
        health.gap_ns = row_count(&row);
        health.interruptions = row_count(&row);
        health.lag_ns = row_count(&row);
    }
    return health;
}
