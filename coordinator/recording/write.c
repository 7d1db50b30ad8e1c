#include "recording/recording.h"

#include "recording/deaths.h"
#include "recording/sql.h"

void recording_put_settings(struct recording *recording, const struct run_settings *settings)
{
    sql_write(
        recording,
        "UPDATE run SET period_ns = ?, nodes = ?, gpu_nodes = ?, max_targets = ?, include = ?,"
        "  cpu_budget = ?, paused = ?, labels = ?",
        VALUES(INTEGER(settings->period_ns), INTEGER(settings->nodes), INTEGER(settings->gpu_nodes),
               INTEGER(settings->max_targets), INTEGER(settings->include),
               REAL(settings->cpu_budget), INTEGER(settings->is_paused),
               TEXT(settings->labels.text)));
}

void recording_put_node(struct recording *recording, struct node_row *node)
{
    node->id = sql_write(
        recording,
        "INSERT INTO nodes (machine, name, host, gpus, head, sampled, connected, flushed)"
        "  VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (machine, name) DO UPDATE"
        "  SET host = ?3, gpus = ?4, head = ?5, sampled = ?6, connected = ?7, flushed = ?8"
        "  RETURNING id",
        VALUES(TEXT(node->machine), TEXT(node->name), TEXT(node->host), INTEGER(node->gpus),
               INTEGER(node->is_head), INTEGER(node->is_sampled), INTEGER(node->is_connected),
               INTEGER(node->is_flushed)));
}

void recording_find_agent(struct recording *recording, int64_t node, uint64_t instance,
                          const char *boot_id, struct agent_row *agent)
{
    *agent = (struct agent_row){.node = node};
    sql_write(recording, "INSERT OR IGNORE INTO agents (node, instance, boot_id) VALUES (?, ?, ?)",
              VALUES(INTEGER(node), INTEGER(instance), TEXT(boot_id)));
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT agents.id, sequence, segments.id, number FROM agents LEFT JOIN segments"
                  "  ON segments.node = ?1 AND agent = agents.id"
                  "    AND segments.id NOT IN (SELECT segment FROM totals)"
                  "  WHERE agents.node = ?1 AND instance = ?2 ORDER BY segments.id DESC LIMIT 1",
                  VALUES(INTEGER(node), INTEGER(instance)));
    while (sql_step(recording, query))
        *agent =
            (struct agent_row){sqlite3_column_int64(query, 0), node, sqlite3_column_int64(query, 1),
                               sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3)};
}

static void open_segment(struct recording *recording, struct agent_row *agent,
                         const Wire__Delivery *delivery)
{
    recording_close_segment(recording, agent);
    agent->segment_number = delivery->segment;
    agent->segment =
        sql_write(recording,
                  "INSERT INTO segments (node, agent, number, start_ns, period_ns, real_offset_ns)"
                  "  VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
                  VALUES(INTEGER(agent->node), INTEGER(agent->id), INTEGER(delivery->segment),
                         INTEGER(delivery->start_ns), INTEGER(delivery->period_ns),
                         INTEGER(delivery->real_end_ns - delivery->end_ns)));
}

static void append_batch(struct recording *recording, const struct agent_row *agent,
                         const Wire__Delivery *delivery)
{
    const Wire__Tally *tally = delivery->tally;
    sql_write(recording, "INSERT INTO batches (segment, data) VALUES (?, ?)",
              VALUES(INTEGER(agent->segment), BLOB(delivery->batch.data, delivery->batch.len)));
    sql_write(
        recording, "UPDATE segments SET end_ns = ?, batch_bytes = batch_bytes + ? WHERE id = ?",
        VALUES(INTEGER(delivery->end_ns), INTEGER(delivery->batch.len), INTEGER(agent->segment)));
    sql_write(
        recording,
        "UPDATE nodes SET samples = samples + ?, ticks = ticks + ?, late_ticks = late_ticks + ?,"
        "  stack_reads = stack_reads + ?, torn_reads = torn_reads + ?, gap_ns = gap_ns + ?,"
        "  events = events + ?, dropped_events = dropped_events + ?,"
        "  longest_period_ns = max(longest_period_ns, ?) WHERE id = ?",
        VALUES(INTEGER(tally->samples), INTEGER(tally->ticks), INTEGER(tally->late_ticks),
               INTEGER(tally->stack_reads), INTEGER(tally->torn_reads), INTEGER(tally->gap_ns),
               INTEGER(tally->events), INTEGER(tally->dropped_events), INTEGER(delivery->period_ns),
               INTEGER(agent->node)));
}

void recording_add_batch(struct recording *recording, struct agent_row *agent,
                         const Wire__Delivery *delivery)
{
    uint64_t lost = delivery->sequence - agent->sequence - 1;
    if (delivery->segment == delivery->sequence)
        open_segment(recording, agent, delivery);
    else if (lost || delivery->segment != agent->segment_number)
        recording_close_segment(recording, agent); // the batch cannot be decoded without the others

    if (agent->segment)
        append_batch(recording, agent, delivery);
    else
        lost++;
    if (lost)
        sql_write(recording, "UPDATE nodes SET lost_batches = lost_batches + ? WHERE id = ?",
                  VALUES(INTEGER(lost), INTEGER(agent->node)));
    for (size_t i = 0; i < delivery->n_deaths; i++)
        recording_add_death(recording, agent, delivery, delivery->deaths[i]);
    agent->sequence = delivery->sequence;
    sql_write(recording, "UPDATE agents SET sequence = ? WHERE id = ?",
              VALUES(INTEGER(agent->sequence), INTEGER(agent->id)));
}

void recording_add_probe(struct recording *recording, const struct agent_row *agent,
                         struct clock_probe probe)
{
    sql_write(recording, "INSERT OR IGNORE INTO probes VALUES (?, ?, ?, ?)",
              VALUES(INTEGER(agent->id), INTEGER(probe.monotonic_ns), INTEGER(probe.offset_ns),
                     INTEGER(probe.round_trip_ns)));
    sql_write(recording,
              "UPDATE nodes SET round_trip_ns = min(coalesce(round_trip_ns, ?1), ?1) WHERE id = ?2",
              VALUES(INTEGER(probe.round_trip_ns), INTEGER(agent->node)));
}
