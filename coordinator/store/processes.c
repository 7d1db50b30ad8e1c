#include "store/processes.h"

#include "model/role.h"
#include "store/sql.h"
#include "wire/message.h"

int64_t processes_put(struct recording *recording, int64_t agent,
                      const Wire__Inventory__Entry *entry, bool is_latest)
{
    return sql_write(
        recording,
        "INSERT INTO processes (node, agent, boot_id, pid_namespace, pid, start_ticks, role, title,"
        "    python, command, labels)"
        "  SELECT node, id, boot_id, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM agents WHERE id = ?1"
        "  ON CONFLICT DO UPDATE SET role = iif(?2, ?6, role), title = iif(?2, ?7, title),"
        "    python = iif(?2, ?8, python), labels = iif(?2, ?10, labels) RETURNING id",
        VALUES(INTEGER(agent), INTEGER(is_latest), INTEGER(entry->pid_namespace),
               INTEGER(entry->pid), INTEGER(entry->start_ticks), TEXT(role_name(entry->role)),
               TEXT(entry->title), TEXT(entry->python), TEXT(entry->command), TEXT(entry->labels)));
}

void recording_put_inventory(struct recording *recording, const struct agent_row *agent,
                             const Wire__Inventory *inventory, bool is_sampling)
{
    sql_write(recording,
              "UPDATE processes SET alive = 0, listed_until_ns = (SELECT length_ns FROM run)"
              "  WHERE node = ? AND alive",
              VALUES(INTEGER(agent->node)));
    for (size_t i = 0; i < inventory->n_entries; i++) {
        const Wire__Inventory__Entry *entry = inventory->entries[i];
        int64_t id = processes_put(recording, agent->id, entry, true);
        sql_write(recording,
                  "UPDATE processes SET problem = ?1, alive = 1, sampled = iif(?2, ?3, sampled),"
                  "  elsewhere = iif(?2, ?4, elsewhere) WHERE id = ?5",
                  VALUES(TEXT(entry->problem), INTEGER(is_sampling), INTEGER(entry->sampled),
                         INTEGER(entry->elsewhere), INTEGER(id)));
    }
}

void recording_single_out(struct recording *recording, int64_t node, uint32_t pid, bool is_out)
{
    sql_write(recording,
              "UPDATE processes SET singled_out = ? WHERE node = ? AND alive AND ? IN (0, pid)",
              VALUES(INTEGER(is_out), INTEGER(node), INTEGER(pid)));
}

bool recording_has_process(struct recording *recording, int64_t node, uint32_t pid)
{
    return sql_integer(recording, "SELECT 1 FROM processes WHERE node = ? AND pid = ? AND alive",
                       VALUES(INTEGER(node), INTEGER(pid)));
}

// A continuous store counts those that are alive, or its old ones would be reported for ever.
#define COUNT_WHERE(recording, condition)                                          \
    (recording)->is_continuous                                                     \
        ? "SELECT count(*) FROM processes WHERE node = ? AND alive AND " condition \
        : "SELECT count(*) FROM processes WHERE node = ? AND " condition

int64_t recording_count_passed_over(struct recording *recording, int64_t node)
{
    return sql_integer(
        recording,
        COUNT_WHERE(recording,
                    "problem = '' AND NOT (sampled OR elsewhere OR singled_out)"
                    "  AND role NOT IN ('ray-driver', 'ray-infra', 'dask-scheduler', 'dask-nanny',"
                    "    'python-helper', 'non-python')"),
        VALUES(INTEGER(node)));
}

int64_t recording_count_elsewhere(struct recording *recording, int64_t node)
{
    return sql_integer(recording, COUNT_WHERE(recording, "elsewhere"), VALUES(INTEGER(node)));
}

void recording_read_singled_out(struct recording *recording, int64_t node, struct arena *arena,
                                Wire__Plan *plan)
{
    ARRAY(Wire__Plan__Process *) found = {0};
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT pid, start_ticks FROM processes WHERE node = ? AND alive AND singled_out",
                  VALUES(INTEGER(node)));
    while (sql_step(recording, query)) {
        Wire__Plan__Process *process = message_create(&wire__plan__process__descriptor, arena);
        process->pid = sqlite3_column_int64(query, 0);
        process->start_ticks = sqlite3_column_int64(query, 1);
        array_push(&found, process);
    }
    plan->singled_out = ARENA_NEW(arena, Wire__Plan__Process *, found.count);
    array_each(process, &found)
        plan->singled_out[plan->n_singled_out++] = *process;
    array_fini(&found);
}

struct listed_process processes_read_row(struct row *row)
{
    struct listed_process process = {0};
    process.pid = row_integer(row);
    process.start_ticks = row_integer(row);
    process.role = row_text(row);
    process.title = row_text(row);
    process.python = row_text(row);
    process.command = row_text(row);
    process.labels = row_text(row);
    process.problem = row_text(row);
    process.is_alive = row_integer(row);
    process.is_sampled = row_integer(row);
    process.is_elsewhere = row_integer(row);
    process.is_singled_out = row_integer(row);
    process.peak_kib = row_integer(row);
    process.limit_kib = row_integer(row);
    return process;
}

#define MEMBERS                                                                                \
    "SELECT " PROCESS_COLUMNS ", processes.id, job, job_members.key FROM processes LEFT JOIN " \
    "job_members ON process = processes.id WHERE "
#define BY_PROBLEM " ORDER BY problem = '', pid LIMIT ?2"

static void read_in_scope(struct recording *recording, int64_t node, size_t limit,
                          struct arena *arena, listed_processes *processes)
{
    struct recording_scope scope = recording->scope;
    sqlite3_stmt *query =
        scope.job
            ? sql_query(recording, MEMBERS "job_members.node = ?1 AND job = ?3" BY_PROBLEM,
                        VALUES(INTEGER(node), INTEGER(limit), INTEGER(scope.job)))
            : sql_query(recording,
                        MEMBERS "processes.id IN ("
                                "  SELECT process FROM jobs INDEXED BY jobs_by_end CROSS JOIN "
                                "job_members ON job = jobs.id"
                                "    WHERE node = ?1 AND end_ns >= ?3 AND start_ns < ?4"
                                "  UNION ALL SELECT id FROM processes WHERE +node = ?1"
                                "    AND id >= (SELECT process FROM unassigned WHERE node = ?1))"
                                "  AND (alive OR job IS NULL OR listed_until_ns >= ?3)" BY_PROBLEM,
                        VALUES(INTEGER(node), INTEGER(limit), INTEGER(scope.time.start_ns),
                               INTEGER(scope.time.end_ns)));
    while (sql_step(recording, query)) {
        struct row row = {query, 0, arena};
        struct listed_process process = processes_read_row(&row);
        process.id = row_integer(&row);
        process.job = row_integer(&row);
        process.job_key = row_text(&row);
        array_push(processes, process);
    }
}

void recording_read_processes(struct recording *recording, int64_t node, bool only_alive,
                              size_t limit, struct arena *arena, listed_processes *processes)
{
    processes->count = 0;
    if (recording->is_continuous && !only_alive) {
        read_in_scope(recording, node, limit, arena, processes);
        return;
    }
    sqlite3_stmt *query = sql_query(
        recording,
        only_alive ? "SELECT " PROCESS_COLUMNS
                     " FROM processes WHERE node = ?1 AND alive" BY_PROBLEM
                   : "SELECT " PROCESS_COLUMNS " FROM processes WHERE node = ?1" BY_PROBLEM,
        VALUES(INTEGER(node), INTEGER(limit)));
    while (sql_step(recording, query))
        array_push(processes, processes_read_row(&(struct row){query, 0, arena}));
}

void recording_read_labels_with(struct recording *recording, const char *key, struct arena *arena,
                                text_list *labels)
{
    struct time_range time = recording->scope.time;
    sqlite3_stmt *query =
        recording->is_continuous
            ? sql_query(recording,
                        "SELECT labels FROM jobs INDEXED BY jobs_by_end CROSS JOIN job_members ON "
                        "job = jobs.id CROSS JOIN processes ON process = processes.id"
                        "  WHERE end_ns >= ? AND start_ns < ? AND instr(labels, ? || '=') GROUP BY "
                        "job_members.node",
                        VALUES(INTEGER(time.start_ns), INTEGER(time.end_ns), TEXT(key)))
            : sql_query(recording,
                        "SELECT labels FROM processes WHERE instr(labels, ? || '=') GROUP BY node",
                        VALUES(TEXT(key)));
    while (sql_step(recording, query))
        array_push(labels, row_text(&(struct row){query, 0, arena}));
}
