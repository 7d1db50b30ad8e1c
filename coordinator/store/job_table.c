#include "store/job_table.h"

#include "store/sql.h"

#define TICK_NS (10 * MILLISECOND) // of a process's start, as the kernel gives it
#define START_MARGIN_NS (2 * SECOND)
#define REVIEW_DELAY_NS (3 * SECOND) // in which a job's batches arrive
#define RUNNING "9223372036854775807"
#define JOBS(review) "SELECT id, name, command, key, start_ns, end_ns, " review " FROM jobs"
#define OVERLAPPING " WHERE end_ns >= ? AND start_ns < ? ORDER BY id DESC"

static struct job_row read_row(sqlite3_stmt *query, struct arena *arena)
{
    struct row row = {query, 0, arena};
    struct job_row job = {.id = row_integer(&row)};
    job.name = row_text(&row);
    job.command = row_text(&row);
    job.key = row_text(&row);
    job.start_ns = row_count(&row);
    job.end_ns = row_integer(&row);
    job.end_ns =
        job.end_ns == STILL_RUNNING ? job.end_ns : CLAMP(job.end_ns, job.start_ns, MAX_TIME_NS);
    job.review = row_text(&row);
    return job;
}

static bool read_one(struct recording *recording, sqlite3_stmt *query, struct arena *arena,
                     struct job_row *job)
{
    bool is_there = false;
    for (; sql_step(recording, query); is_there = true)
        *job = read_row(query, arena);
    return is_there;
}

void job_table_read(struct recording *recording, struct time_range time, size_t limit,
                    struct arena *arena, job_rows *jobs)
{
    sqlite3_stmt *query =
        sql_query(recording, JOBS("review") " INDEXED BY jobs_by_end" OVERLAPPING " LIMIT ?",
                  VALUES(INTEGER(time.start_ns), INTEGER(time.end_ns), INTEGER(limit)));
    jobs->count = 0;
    while (sql_step(recording, query))
        array_push(jobs, read_row(query, arena));
}

void job_table_search(struct recording *recording, struct time_range time,
                      bool (*wants_more)(void *context, const struct job_row *job), void *context)
{
    sqlite3_stmt *query = sql_query(recording, JOBS("''") " NOT INDEXED" OVERLAPPING,
                                    VALUES(INTEGER(time.start_ns), INTEGER(time.end_ns)));
    for (bool goes_on = true; goes_on && sql_step(recording, query);) {
        struct arena arena = {0};
        struct job_row job = read_row(query, &arena);
        goes_on = wants_more(context, &job);
        arena_fini(&arena);
    }
    sqlite3_reset(query);
}

bool job_table_find(struct recording *recording, int64_t id, struct arena *arena,
                    struct job_row *job)
{
    return read_one(recording,
                    sql_query(recording, JOBS("review") " WHERE id = ?", VALUES(INTEGER(id))),
                    arena, job);
}

void job_table_read_unassigned(struct recording *recording, size_t limit, node_rows *nodes)
{
    sqlite3_stmt *query = sql_query(
        recording, "SELECT node FROM unassigned ORDER BY process LIMIT ?", VALUES(INTEGER(limit)));
    while (sql_step(recording, query))
        array_push(nodes, (struct node_row){.id = sqlite3_column_int64(query, 0)});
}

void job_table_mark_assigned(struct recording *recording, int64_t node)
{
    sql_write(recording, "DELETE FROM unassigned WHERE node = ?", VALUES(INTEGER(node)));
}

int64_t job_table_find_key(struct recording *recording, const char *key, int64_t since_ns)
{
    return sql_integer(
        recording, "SELECT max(id) FROM jobs INDEXED BY jobs_by_end WHERE end_ns >= ? AND key = ?",
        VALUES(INTEGER(since_ns), TEXT(key)));
}

int64_t job_table_find_twin(struct recording *recording, const char *command, int64_t node,
                            int64_t since_ns)
{
    return sql_integer(
        recording,
        "SELECT min(id) FROM jobs INDEXED BY jobs_by_end WHERE end_ns = " RUNNING
        " AND start_ns >= ? AND command = ? AND key = ''"
        "  AND NOT EXISTS (SELECT 1 FROM job_members WHERE job = jobs.id AND node = ?)",
        VALUES(INTEGER(since_ns), TEXT(command), INTEGER(node)));
}

int64_t job_table_add(struct recording *recording, const char *key, int64_t now_ns)
{
    return sql_write(recording,
                     "INSERT INTO jobs (key, start_ns, end_ns) VALUES (?, ?, " RUNNING
                     ") RETURNING id",
                     VALUES(TEXT(key), INTEGER(MAX(now_ns - START_MARGIN_NS, 0))));
}

void job_table_name(struct recording *recording, int64_t job, const char *name, const char *command)
{
    sql_write(recording, "UPDATE jobs SET name = ?, command = ? WHERE id = ?",
              VALUES(TEXT(name), TEXT(command), INTEGER(job)));
}

// A process may have started long before it is heard of, as during an outage. One that has ended
// is given until now, for want of better.
void job_table_assign(struct recording *recording, const struct listed_process *process,
                      int64_t job, const char *key, int64_t now_ns)
{
    sql_write(
        recording,
        "INSERT OR REPLACE INTO job_members SELECT id, ?, node, ? FROM processes WHERE id = ?",
        VALUES(INTEGER(job), TEXT(key), INTEGER(process->id)));
    sql_write(recording,
              "UPDATE processes SET listed_until_ns = ? WHERE id = ? AND NOT listed_until_ns",
              VALUES(INTEGER(now_ns), INTEGER(process->id)));
    int64_t start_ns =
        process->job
            ? now_ns
            : sql_integer(
                  recording,
                  "SELECT max(first_ns, coalesce(?2 + (SELECT offset_ns FROM probes WHERE agent = "
                  "processes.agent ORDER BY monotonic_ns DESC LIMIT 1), ?3))"
                  "  FROM processes JOIN node_times USING (node) WHERE id = ?1",
                  VALUES(INTEGER(process->id),
                         INTEGER(MIN(process->start_ticks, (uint64_t)(MAX_TIME_NS / TICK_NS)) *
                                 TICK_NS),
                         INTEGER(now_ns)));
    sql_write(recording,
              "UPDATE jobs SET start_ns = min(start_ns, ?2), end_ns = " RUNNING ","
              "  review_due_ns = iif(review_due_ns, review_due_ns, ?3) WHERE id = ?1",
              VALUES(INTEGER(job), INTEGER(MAX(start_ns - START_MARGIN_NS, 0)),
                     INTEGER(now_ns + REVIEW_DELAY_NS)));
    sql_write(
        recording,
        "DELETE FROM jobs WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM job_members WHERE job = ?1)",
        VALUES(INTEGER(process->job)));
}

#define LIVING_JOBS                                                                              \
    "(SELECT job FROM nodes JOIN node_times ON node_times.node = nodes.id CROSS JOIN processes " \
    "INDEXED BY living_processes"                                                                \
    "  ON processes.node = nodes.id AND alive CROSS JOIN job_members ON process = processes.id " \
    "WHERE connected OR last_ns >= ?1)"

void job_table_update_ends(struct recording *recording, int64_t since_ns, int64_t now_ns)
{
    sql_write(recording,
              "WITH living AS MATERIALIZED " LIVING_JOBS
              "  UPDATE jobs SET end_ns = iif(end_ns = " RUNNING ", ?2, " RUNNING
              "), review_due_ns = ?3"
              "  WHERE id IN (SELECT id FROM jobs WHERE end_ns = " RUNNING " AND id NOT IN living"
              "    UNION ALL SELECT id FROM jobs WHERE id IN living AND +end_ns != " RUNNING ")",
              VALUES(INTEGER(since_ns), INTEGER(now_ns), INTEGER(now_ns + REVIEW_DELAY_NS)));
}

bool job_table_find_due(struct recording *recording, int64_t now_ns, struct arena *arena,
                        struct job_row *job)
{
    return read_one(recording,
                    sql_query(recording,
                              JOBS("review") " WHERE review_due_ns AND review_due_ns <= ? ORDER BY "
                                             "review_due_ns LIMIT 1",
                              VALUES(INTEGER(now_ns))),
                    arena, job);
}

void job_table_put_review(struct recording *recording, const struct job_row *job,
                          const char *review, struct time_range seen, int64_t next_ns)
{
    bool has_ended = job->end_ns != STILL_RUNNING, is_seen = has_ended && seen.end_ns;
    sql_write(recording,
              "UPDATE jobs SET review = ?, review_due_ns = ?, start_ns = iif(?, ?, start_ns), "
              "end_ns = ? WHERE id = ? AND end_ns = ?",
              VALUES(TEXT(review), INTEGER(has_ended ? 0 : next_ns), INTEGER(is_seen),
                     INTEGER(seen.start_ns), INTEGER(is_seen ? seen.end_ns : job->end_ns),
                     INTEGER(job->id), INTEGER(job->end_ns)));
}
