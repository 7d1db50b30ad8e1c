#include "store/windows.h"

#include "store/sql.h"

#define COLUMNS                                                                          \
    "id, level, first_leaf, start_ns, end_ns, events_start_ns, events_end_ns, samples, " \
    "timed_tasks, damaged, "                                                             \
    "shift_ns, agent_shift"

void window_include(struct window *window, const struct window *child)
{
    window->level = MAX(window->level, child->level + 1);
    window->first_leaf = window->first_leaf ? window->first_leaf : child->first_leaf;
    time_range_include(&window->time, child->time);
    if (child->events.end_ns > child->events.start_ns)
        time_range_include(&window->events, child->events);
    window->samples = MIN(window->samples + child->samples, MAX_AMOUNT);
    window->has_timed_tasks |= child->has_timed_tasks;
    window->damaged = MIN(window->damaged + child->damaged, MAX_AMOUNT);
}

int64_t windows_begin(struct recording *recording, int64_t level)
{
    return sql_write(recording, "INSERT INTO windows (level) VALUES (?) RETURNING id",
                     VALUES(INTEGER(level)));
}

void windows_add_blocks(struct recording *recording, int64_t window, const block_list *blocks)
{
    array_each(block, blocks)
        sql_write(recording, "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  VALUES(INTEGER(window), INTEGER(block->step_ns), INTEGER(block->agent),
                         INTEGER(block->kind), INTEGER(block->fields),
                         INTEGER(block->time.start_ns), INTEGER(block->time.end_ns),
                         INTEGER(block->rows), BLOB(block->bytes.bytes, block->bytes.size)));
}

void windows_close(struct recording *recording, const struct window *window)
{
    sql_write(recording,
              "UPDATE windows SET closed = 1, first_leaf = ?, start_ns = ?, end_ns = ?, "
              "events_start_ns = ?,"
              "  events_end_ns = ?, samples = ?, timed_tasks = ?, damaged = ? WHERE id = ?",
              VALUES(INTEGER(window->level ? window->first_leaf : window->id),
                     INTEGER(window->time.start_ns), INTEGER(window->time.end_ns),
                     INTEGER(window->events.start_ns), INTEGER(window->events.end_ns),
                     INTEGER(window->samples), INTEGER(window->has_timed_tasks),
                     INTEGER(window->damaged), INTEGER(window->id)));
    const struct value *id = VALUES(INTEGER(window->id));
    sql_write(recording,
              "DELETE FROM batches WHERE segment IN"
              "  (SELECT id FROM segments WHERE window_id = ? AND stage != 'damaged')",
              id);
    sql_write(recording, "UPDATE segments SET stage = 'stored' WHERE window_id = ?", id);
}

void windows_set_parent(struct recording *recording, const window_list *children, int64_t parent)
{
    array_each(child, children)
        sql_write(recording, "UPDATE windows SET parent = ? WHERE id = ?",
                  VALUES(INTEGER(parent), INTEGER(child->id)));
}

void windows_delete(struct recording *recording, int64_t window)
{
    const struct value *id = VALUES(INTEGER(window));
    sql_write(recording, "DELETE FROM blocks WHERE window_id = ?", id);
    sql_write(recording, "DELETE FROM thread_sums WHERE window_id = ?", id);
    sql_write(recording, "DELETE FROM task_sums WHERE window_id = ?", id);
    sql_write(recording, "UPDATE windows SET parent = 0 WHERE parent = ?", id);
    sql_write(recording, "DELETE FROM windows WHERE id = ?", id);
}

void windows_delete_unclosed(struct recording *recording)
{
    for (int64_t id;
         (id = sql_integer(recording, "SELECT id FROM windows WHERE parent IS NULL AND NOT closed",
                           NULL));) {
        sql_write(recording,
                  "UPDATE segments SET stage = 'closed', window_id = NULL WHERE window_id = ?",
                  VALUES(INTEGER(id)));
        windows_delete(recording, id);
    }
}

int64_t windows_last(struct recording *recording)
{
    return sql_integer(recording, "SELECT id FROM windows WHERE closed ORDER BY id DESC LIMIT 1",
                       NULL);
}

bool windows_has(struct recording *recording, int64_t window)
{
    return sql_integer(recording, "SELECT 1 FROM windows WHERE id = ?", VALUES(INTEGER(window)));
}

bool windows_is_thin(struct recording *recording, const struct window *window)
{
    return recording->is_continuous && window->level &&
           !sql_integer(recording, "SELECT 1 FROM windows WHERE parent = ? LIMIT 1",
                        VALUES(INTEGER(window->id)));
}

static struct time_range row_range(struct row *row)
{
    int64_t start_ns = row_count(row), end_ns = row_count(row);
    return (struct time_range){start_ns, MAX(start_ns, end_ns)};
}

static void read_windows(struct recording *recording, sqlite3_stmt *query, window_list *windows)
{
    windows->count = 0;
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        struct window window = {.id = row_integer(&row)};
        window.level = row_count(&row);
        window.first_leaf = row_count(&row);
        window.time = row_range(&row);
        window.events = row_range(&row);
        window.samples = row_count(&row);
        window.has_timed_tasks = row_integer(&row);
        window.damaged = row_count(&row);
        window.shift_ns = row_count(&row);
        window.agent_shift = row_count(&row);
        array_push(windows, window);
    }
}

void windows_read_roots(struct recording *recording, int64_t last, window_list *roots)
{
    read_windows(recording,
                 sql_query(recording,
                           "SELECT " COLUMNS
                           " FROM windows WHERE (parent IS NULL OR parent = 0 OR parent > ?1)"
                           "  AND closed AND +id <= ?1 ORDER BY first_leaf",
                           VALUES(INTEGER(last))),
                 roots);
}

void windows_read_one(struct recording *recording, int64_t window, window_list *one)
{
    read_windows(recording,
                 sql_query(recording, "SELECT " COLUMNS " FROM windows WHERE id = ? AND closed",
                           VALUES(INTEGER(window))),
                 one);
}

int64_t recording_next_leaf(struct recording *recording, int64_t after, struct time_range *time)
{
    window_list next = {0};
    read_windows(
        recording,
        sql_query(recording,
                  "SELECT " COLUMNS
                  " FROM windows WHERE id > ? AND closed AND level = 0 ORDER BY id LIMIT 1",
                  VALUES(INTEGER(after))),
        &next);
    struct window leaf = next.count ? *next.items : (struct window){0};
    array_fini(&next);
    *time = leaf.time;
    return leaf.id;
}

void windows_read_children(struct recording *recording, int64_t parent, window_list *children)
{
    read_windows(recording,
                 sql_query(recording,
                           "SELECT " COLUMNS " FROM windows WHERE parent = ? ORDER BY first_leaf",
                           VALUES(INTEGER(parent))),
                 children);
}

void windows_read_waiting(struct recording *recording, size_t count, window_list *waiting)
{
    read_windows(recording,
                 sql_query(recording,
                           "SELECT " COLUMNS
                           " FROM windows WHERE parent IS NULL AND closed AND level ="
                           "  (SELECT level FROM windows WHERE parent IS NULL AND closed"
                           "    GROUP BY level HAVING count(*) >= ?1 ORDER BY level)"
                           "  ORDER BY first_leaf LIMIT ?1",
                           VALUES(INTEGER(count))),
                 waiting);
}

void windows_list_blocks(struct recording *recording, int64_t window, bool raw, int64_t agent,
                         block_list *blocks)
{
#define BLOCKS                                                                                \
    "SELECT id, kind, fields, step_ns, agent, start_ns, end_ns, row_count FROM blocks WHERE " \
    "window_id = ?"
    sqlite3_stmt *query =
        sql_query(recording,
                  raw ? BLOCKS " AND step_ns = -1 AND agent BETWEEN ? AND ? ORDER BY agent, id"
                      : BLOCKS " AND step_ns >= 0 AND (agent = 0 OR agent BETWEEN ? AND ?) ORDER "
                               "BY step_ns, agent, id",
                  VALUES(INTEGER(window), INTEGER(agent), INTEGER(agent ? agent : INT64_MAX)));
    blocks->count = 0;
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        struct block block = {.id = row_integer(&row)};
        block.kind = row_count(&row) % (KIND_DICTIONARY + 1);
        block.fields = row_integer(&row);
        block.step_ns = row_time(&row);
        block.agent = row_count(&row);
        block.time = row_range(&row);
        block.rows = row_count(&row);
        array_push(blocks, block);
    }
}

bool windows_load_block(struct recording *recording, int64_t window, const struct block *block,
                        struct buffer *bytes)
{
    bool is_there = false;
    sqlite3_stmt *query =
        sql_query(recording, "SELECT data FROM blocks WHERE id = ? AND window_id = ?",
                  VALUES(INTEGER(block->id), INTEGER(window)));
    for (; sql_step(recording, query); is_there = true)
        row_blob(&(struct row){.query = query}, bytes);
    return is_there;
}
