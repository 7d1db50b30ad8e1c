#include "store/ray_tasks.h"

#include "store/sql.h"

#define TASKS_IN_A_PAGE 4096

void recording_put_ray_task(struct recording *recording, const struct ray_task *task)
{
    const struct time_range *phases = task->phases;
    sql_write(recording,
              "REPLACE INTO ray_tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
              VALUES(TEXT(task->id), INTEGER(task->attempt), TEXT(task->name), TEXT(task->state),
                     TEXT(task->error), TEXT(task->job), TEXT(task->worker), TEXT(task->parent),
                     INTEGER(task->submitted_ns), INTEGER(task->whole.start_ns),
                     INTEGER(task->whole.end_ns), INTEGER(phases[0].start_ns),
                     INTEGER(phases[0].end_ns), INTEGER(phases[1].start_ns),
                     INTEGER(phases[1].end_ns), INTEGER(phases[2].start_ns),
                     INTEGER(phases[2].end_ns)));
}

bool recording_has_ray_tasks(struct recording *recording)
{
    return sql_integer(recording, "SELECT 1 FROM ray_tasks WHERE start_ns > 0", NULL);
}

int64_t recording_count_ray_tasks(struct recording *recording)
{
    return sql_integer(recording, "SELECT count(*) FROM ray_tasks", NULL);
}

void recording_put_ray_status(struct recording *recording, int64_t withheld, const char *problem)
{
    sql_write(recording, "UPDATE run SET ray_withheld = ?, ray_problem = ?",
              VALUES(INTEGER(withheld), TEXT(problem)));
}

static struct time_range next_interval(struct row *row)
{
    int64_t start_ns = row_time(row);
    return (struct time_range){start_ns, row_time(row)};
}

static struct ray_task next_task(struct row *row)
{
    struct ray_task task = {.id = row_text(row)};
    task.attempt = row_integer(row);
    task.name = row_text(row);
    task.state = row_text(row);
    task.error = row_text(row);
    task.job = row_text(row);
    task.worker = row_text(row);
    task.parent = row_text(row);
    task.submitted_ns = row_time(row);
    task.whole = next_interval(row);
    for (int phase = 0; phase < RAY_PHASE_COUNT; phase++)
        task.phases[phase] = next_interval(row);
    task.parents_worker = row_text(row);
    return task;
}

// A page at a time, since `take` may wait on a slow pipe and a query holds a lock.
void recording_read_ray_tasks(struct recording *recording,
                              void (*take)(void *context, const struct ray_task *task),
                              void *context)
{
    ARRAY(struct ray_task) page = {0};
    int64_t last_ns = 0, last_row = INT64_MAX;
    do {
        sqlite3_stmt *query = sql_query(
            recording,
            "SELECT id, attempt, name, state, error, job, worker, parent, submitted_ns, start_ns,"
            "  end_ns, deserialize_start_ns, deserialize_end_ns, execute_start_ns, execute_end_ns,"
            "  store_start_ns, store_end_ns,"
            "  (SELECT worker FROM ray_tasks WHERE id = task.parent ORDER BY attempt DESC LIMIT 1),"
            "  start_ns, rowid FROM ray_tasks AS task"
            "  WHERE (start_ns, rowid) > (?, ?) AND typeof(start_ns) = 'integer'"
            "  ORDER BY start_ns, rowid LIMIT ?",
            VALUES(INTEGER(last_ns), INTEGER(last_row), INTEGER(TASKS_IN_A_PAGE)));
        struct arena texts = {0};
        for (page.count = 0; sql_step(recording, query);) {
            struct row row = {query, 0, &texts};
            array_push(&page, next_task(&row));
            last_ns = row_integer(&row);
            last_row = row_integer(&row);
        }
        array_each(task, &page)
            take(context, task);
        arena_fini(&texts);
    } while (page.count == TASKS_IN_A_PAGE);
    array_fini(&page);
}
