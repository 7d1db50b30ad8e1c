// Settings, batches and probes on their way in.
#include "store/recording.h"

#include "store/censuses.h"
#include "store/deaths.h"
#include "store/sources.h"
#include "store/sql.h"

#define MAX_SEGMENT_BYTES (64 * MIB) // eight times what an agent lets one grow to
#define MAX_NOTICES 16               // of one agent

void recording_put_settings(struct recording *recording, const struct run_settings *settings)
{
    sql_write(
        recording,
        "UPDATE run SET period_ns = ?, nodes = ?, gpu_nodes = ?, max_targets = ?, include = ?,"
        "  cpu_budget = ?, paused = ?, labels = ?, rotate_ns = ?, keep_ns = ?, native = ?, "
        "no_source = ?",
        VALUES(INTEGER(settings->period_ns), INTEGER(settings->nodes), INTEGER(settings->gpu_nodes),
               INTEGER(settings->max_targets), INTEGER(settings->include),
               REAL(settings->cpu_budget), INTEGER(settings->is_paused),
               TEXT(settings->labels.text), INTEGER(settings->rotate_ns),
               INTEGER(settings->keep_ns), INTEGER(settings->native), INTEGER(settings->source)));
}

void recording_close_segment(struct recording *recording, struct agent_row *agent)
{
    if (agent->segment)
        sql_write(recording, "UPDATE segments SET stage = 'closed' WHERE id = ? AND stage = 'open'",
                  VALUES(INTEGER(agent->segment)));
    agent->segment = 0;
}

void recording_close_all_segments(struct recording *recording)
{
    sql_write(recording, "UPDATE segments SET stage = 'closed' WHERE stage = 'open'", NULL);
}

static void open_segment(struct recording *recording, struct agent_row *agent,
                         const Wire__Delivery *delivery)
{
    recording_close_segment(recording, agent);
    agent->segment_number = delivery->segment;
    agent->segment = sql_write(
        recording,
        "INSERT INTO segments (node, agent, number, start_ns, period_ns, real_offset_ns,"
        "    run_start_ns)"
        "  VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?4 + coalesce("
        "    (SELECT offset_ns FROM probes WHERE agent = ?2 ORDER BY monotonic_ns DESC LIMIT 1),"
        "    ?6 - (SELECT started_real_ns FROM run))) RETURNING id",
        VALUES(INTEGER(agent->node), INTEGER(agent->id), INTEGER(delivery->segment),
               INTEGER(delivery->start_ns), INTEGER(delivery->period_ns),
               INTEGER(delivery->real_end_ns - delivery->end_ns)));
}

// False if retention has closed the segment, having taken its agent for dead.
static bool append_batch(struct recording *recording, struct agent_row *agent,
                         const Wire__Delivery *delivery)
{
    const Wire__Tally *tally = delivery->tally;
    // RETURNING would save this query, but makes a temporary table each time.
    int64_t bytes = sql_write(
        recording, "SELECT batch_bytes + ? + 1 FROM segments WHERE id = ? AND stage = 'open'",
        VALUES(INTEGER(delivery->batch.len), INTEGER(agent->segment)));
    if (!bytes)
        return false;
    sql_write(recording,
              "UPDATE segments SET end_ns = ?, batch_bytes = ?, samples = samples + ? WHERE id = ?",
              VALUES(INTEGER(delivery->end_ns), INTEGER(bytes - 1), INTEGER(tally->samples),
                     INTEGER(agent->segment)));
    sql_write(recording, "INSERT INTO batches (segment, data) VALUES (?, ?)",
              VALUES(INTEGER(agent->segment), BLOB(delivery->batch.data, delivery->batch.len)));
    sql_write(
        recording,
        "UPDATE agents SET samples = samples + ?, ticks = ticks + ?, late_ticks = late_ticks + ?,"
        "  stack_reads = stack_reads + ?, torn_reads = torn_reads + ?, gap_ns = gap_ns + ?,"
        "  events = events + ?, dropped_events = dropped_events + ?, stored_ns = stored_ns + ?,"
        "  native_reads = native_reads + ?, native_misses = native_misses + ?,"
        "  longest_period_ns = max(longest_period_ns, ?),"
        "  slowed_period_ns = max(slowed_period_ns, ?) WHERE id = ?",
        VALUES(INTEGER(tally->samples), INTEGER(tally->ticks), INTEGER(tally->late_ticks),
               INTEGER(tally->stack_reads), INTEGER(tally->torn_reads), INTEGER(tally->gap_ns),
               INTEGER(tally->events), INTEGER(tally->dropped_events),
               INTEGER(delivery->end_ns - delivery->start_ns), INTEGER(tally->native_reads),
               INTEGER(tally->native_misses), INTEGER(delivery->period_ns),
               INTEGER(delivery->slowed ? delivery->period_ns : 0), INTEGER(agent->id)));
    if (bytes > (int64_t)MAX_SEGMENT_BYTES)
        recording_close_segment(recording, agent);
    return true;
}

// `length_ns` is of all the agent's batches up to `sequence`, stored or not.
static void put_progress(struct recording *recording, struct agent_row *agent, uint64_t sequence,
                         uint64_t lost, int64_t length_ns)
{
    agent->sequence = sequence;
    sql_write(recording,
              "UPDATE agents SET sequence = ?, lost_batches = lost_batches + ?,"
              "  lost_ns = max(? - stored_ns, 0) WHERE id = ?",
              VALUES(INTEGER(sequence), INTEGER(lost), INTEGER(length_ns), INTEGER(agent->id)));
}

void recording_add_batch(struct recording *recording, struct agent_row *agent,
                         const Wire__Delivery *delivery)
{
    uint64_t lost = delivery->sequence - agent->sequence - 1;
    if (delivery->segment == delivery->sequence)
        open_segment(recording, agent, delivery);
    else if (lost || delivery->segment != agent->segment_number)
        recording_close_segment(recording, agent); // the batch cannot be decoded without the others

    lost += !agent->segment || !append_batch(recording, agent, delivery);
    for (size_t i = 0; i < delivery->n_deaths; i++)
        recording_add_death(recording, agent, delivery, delivery->deaths[i]);
    for (size_t i = 0; i < delivery->n_censuses; i++)
        recording_add_census(recording, agent, delivery, delivery->censuses[i]);
    // One that is repeated is replaced, so that a service notes its new time too.
    for (size_t i = 0; i < MIN(delivery->n_notices, MAX_NOTICES); i++)
        sql_write(recording,
                  "INSERT OR REPLACE INTO notices SELECT ?1, substr(?2, 1, 500)"
                  "  WHERE (SELECT count(*) FROM notices WHERE agent = ?1) < ?3",
                  VALUES(INTEGER(agent->id), TEXT(delivery->notices[i]), INTEGER(MAX_NOTICES)));
    for (size_t i = 0; i < delivery->n_sources; i++)
        recording_add_source(recording, agent, delivery->sources[i]);
    put_progress(recording, agent, delivery->sequence, lost,
                 delivery->earlier_ns + (delivery->end_ns - delivery->start_ns));
}

void recording_count_lost(struct recording *recording, struct agent_row *agent, uint64_t batches,
                          int64_t length_ns)
{
    recording_close_segment(recording, agent);
    put_progress(recording, agent, batches, batches - agent->sequence, length_ns);
}

void recording_add_probe(struct recording *recording, const struct agent_row *agent,
                         struct clock_probe probe)
{
    sql_write(recording, "INSERT OR IGNORE INTO probes VALUES (?, ?, ?, ?)",
              VALUES(INTEGER(agent->id), INTEGER(probe.monotonic_ns), INTEGER(probe.offset_ns),
                     INTEGER(probe.round_trip_ns)));
    sql_write(recording,
              "UPDATE agents SET round_trip_ns = ?1 WHERE id = ?2"
              "  AND (round_trip_ns IS NULL OR round_trip_ns > ?1)",
              VALUES(INTEGER(probe.round_trip_ns), INTEGER(agent->id)));
}
