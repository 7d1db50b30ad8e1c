#include "store/deaths.h"

#include "store/processes.h"
#include "store/sql.h"

#define MAX_STACKS 32

void recording_add_death(struct recording *recording, const struct agent_row *agent,
                         const Wire__Delivery *delivery, const Wire__Death *death)
{
    int64_t process = processes_put(recording, agent->id, death->process, true);
    int64_t id =
        sql_write(recording,
                  "INSERT INTO deaths VALUES (NULL, ?1, ?2, ?4, coalesce("
                  "  ?3 + (SELECT offset_ns FROM probes WHERE agent = ?2 AND monotonic_ns <= ?3"
                  "    ORDER BY monotonic_ns DESC LIMIT 1),"
                  "  ?4 - (SELECT started_real_ns FROM run)), ?5, ?6, ?7, ?8) RETURNING id",
                  VALUES(INTEGER(process), INTEGER(agent->id), INTEGER(death->time_ns),
                         INTEGER(death->time_ns + (delivery->real_end_ns - delivery->end_ns)),
                         TEXT(cause_name(death->cause)), INTEGER(death->code),
                         INTEGER(death->resident_kib), INTEGER(death->limit_kib)));
    for (size_t i = 0; i < MIN(death->n_threads, MAX_STACKS); i++) {
        const Wire__Death__Thread *thread = death->threads[i];
        sql_write(
            recording, "INSERT INTO last_stacks VALUES (?, ?, ?, ?, ?, ?, ?)",
            VALUES(INTEGER(id), INTEGER(i), INTEGER(thread->tid), TEXT(thread->name),
                   TEXT(thread->task),
                   TEXT(state_name(thread->state < STATE_COUNT ? thread->state : STATE_BLOCKED)),
                   TEXT(thread->stack)));
    }
}

static void read_stacks(struct recording *recording, int64_t id, struct arena *arena,
                        struct death *death)
{
    sqlite3_stmt *query = sql_query(recording,
                                    "SELECT tid, thread, task, state, stack FROM last_stacks WHERE "
                                    "death = ? ORDER BY rank LIMIT ?",
                                    VALUES(INTEGER(id), INTEGER(MAX_STACKS)));
    death->stacks = ARENA_NEW(arena, struct last_stack, MAX_STACKS);
    while (sql_step(recording, query)) {
        struct row row = {query, 0, arena};
        struct last_stack *last = &death->stacks[death->stack_count++];
        last->tid = row_integer(&row);
        last->thread = row_text(&row);
        last->task = row_text(&row);
        last->state = row_text(&row);
        last->stack = row_text(&row);
    }
}

void recording_read_deaths(struct recording *recording, size_t limit, struct arena *arena,
                           death_list *deaths)
{
    struct time_range time = recording->scope.time;
    sqlite3_stmt *query = sql_query(
        recording,
        "SELECT node, " PROCESS_COLUMNS ","
        "  run_ns, cause, code, resident_kib, deaths.limit_kib, deaths.id"
        "  FROM deaths JOIN processes ON process = processes.id WHERE (cause != 'exit' OR code)"
        "  AND run_ns BETWEEN ? AND ? ORDER BY cause != 'out-of-memory', run_ns LIMIT ?",
        VALUES(INTEGER(time.start_ns ? time.start_ns : INT64_MIN), INTEGER(time.end_ns),
               INTEGER(limit)));
    while (sql_step(recording, query)) {
        struct row row = {query, 0, arena};
        struct death death = {.node = row_integer(&row)};
        death.process = processes_read_row(&row);
        death.time_ns = row_time(&row);
        death.cause = cause_of_name(row_text(&row));
        death.code = row_integer(&row);
        death.resident_kib = row_integer(&row);
        death.limit_kib = row_integer(&row);
        read_stacks(recording, row_integer(&row), arena, &death);
        array_push(deaths, death);
    }
}
