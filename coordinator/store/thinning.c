// Keeps a continuous store within its time and its size.
//
// To thin a window is to delete its children, so that only its rollups are left. A window of level
// 1 is thinned once its detail is too old, and one of level 2 much later. A window has all of its
// children or none, which is how a reader tells. In the end the oldest root goes, with all below
// it.
#include "store/retention.h"

#include "store/sql.h"

#include <sys/statvfs.h>

#define PIN_REACH_NS (3 * MINUTE)
#define LEVEL_1_LIVES 16            // times as long as the detail
#define MIN_DETAIL_NS (15 * MINUTE) // that outlasts pinned detail, when room is short
#define MIN_NODE_MEMORY_NS HOUR
#define HANDOVER_NS (5 * MINUTE)   // for a node's next agent to deliver what the last one left
#define LAST_RETURN_NS (25 * HOUR) // of a node that has vanished
#define DISK_RESERVE_BYTES ((int64_t)1 << 30)

#define HAS_CHILDREN(window) \
    "EXISTS (SELECT 1 FROM windows AS child WHERE child.parent = " window ".id)"
#define IS_PINNED "EXISTS (SELECT 1 FROM pins WHERE run_ns BETWEEN start_ns - ?2 AND end_ns + ?2)"
// From the children, of which there are few.
#define UNTHINNED(level)                                                                   \
    "SELECT id FROM windows WHERE id IN (SELECT parent FROM windows WHERE level = " #level \
    " - 1) AND closed"

void recording_pin(struct recording *recording, int64_t time_ns)
{
    sql_write(recording, "INSERT OR IGNORE INTO pins VALUES (?)",
              VALUES(INTEGER(time_ns / MINUTE * MINUTE + MINUTE / 2)));
}

int64_t recording_used_bytes(struct recording *recording)
{
    return (sql_integer(recording, "PRAGMA page_count", NULL) -
            sql_integer(recording, "PRAGMA freelist_count", NULL)) *
           sql_integer(recording, "PRAGMA page_size", NULL);
}

struct time_range recording_read_thin_time(struct recording *recording)
{
    struct time_range scope = recording->scope.time, thin = {0};
    if (!recording->is_continuous)
        return thin;
    sqlite3_stmt *query =
        sql_query(recording,
                  "SELECT min(start_ns), max(end_ns) FROM windows WHERE level AND closed AND "
                  "end_ns > ? AND start_ns < ? AND NOT " HAS_CHILDREN("windows"),
                  VALUES(INTEGER(scope.start_ns), INTEGER(scope.end_ns)));
    while (sql_step(recording, query)) {
        struct row row = {query, 0, NULL};
        thin.start_ns = row_count(&row);
        thin.end_ns = row_count(&row);
    }
    return thin.end_ns ? time_range_intersect(thin, scope) : thin;
}

static void delete_children(struct recording *recording, int64_t window);

static void delete_tree(struct recording *recording, int64_t window) // NOLINT(misc-no-recursion)
{
    const struct value *id = VALUES(INTEGER(window));
    delete_children(recording, window);
    sql_write(recording,
              "DELETE FROM batches WHERE segment IN (SELECT id FROM segments WHERE window_id = ?)",
              id);
    sql_write(recording, "DELETE FROM segments WHERE window_id = ?", id);
    sql_write(recording, "DELETE FROM window_sizes WHERE window_id = ?", id);
    windows_delete(recording, window);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void delete_children(struct recording *recording, int64_t window)
{
    window_list children = {0};
    windows_read_children(recording, window, &children);
    array_each(child, &children)
        delete_tree(recording, child->id);
    array_fini(&children);
}

// Ray's events and the clocks' probes are detail too. An agent keeps its last probe. Its old
// notices make room for new ones.
static void thin_level_1(struct recording *recording, int64_t window)
{
    const struct value *id = VALUES(INTEGER(window));
    sql_write(recording,
              "WITH span AS (SELECT start_ns + started_real_ns AS first, end_ns + started_real_ns "
              "AS last FROM windows, run WHERE windows.id = ?)"
              "  DELETE FROM ray_tasks WHERE start_ns BETWEEN (SELECT first FROM span) AND (SELECT "
              "last FROM span)"
              "    OR (start_ns = 0 AND submitted_ns < (SELECT last FROM span))",
              id);
    sql_write(recording,
              "DELETE FROM probes WHERE monotonic_ns + offset_ns < (SELECT start_ns FROM windows "
              "WHERE id = ?)"
              "  AND monotonic_ns < (SELECT max(monotonic_ns) FROM probes AS later WHERE agent = "
              "probes.agent)",
              id);
    sql_write(
        recording,
        "DELETE FROM notices WHERE (SELECT max(run_ns) FROM incidents JOIN agents USING (node)"
        "  WHERE agents.id = notices.agent AND incidents.message = notices.message)"
        "  < (SELECT end_ns FROM windows WHERE id = ?)",
        id);
    delete_children(recording, window);
}

static void drop_rows(struct recording *recording, int64_t before_ns, int64_t now_ns)
{
    const struct value *cutoff = VALUES(INTEGER(before_ns)),
                       *node_cutoff = VALUES(INTEGER(MIN(before_ns, now_ns - MIN_NODE_MEMORY_NS)));
#define GONE                                                                                   \
    "(SELECT node FROM node_times JOIN nodes ON node = id WHERE NOT connected AND last_ns < ?" \
    "  AND NOT EXISTS (SELECT 1 FROM segments WHERE node = nodes.id))"
    sql_write(recording, "UPDATE processes SET alive = 0 WHERE alive AND node IN " GONE,
              node_cutoff);
    retention_drop_rows(recording, before_ns);
    sql_write(recording, "DELETE FROM sources WHERE node IN " GONE, node_cutoff);
    sql_write(recording,
              "DELETE FROM nodes WHERE id IN " GONE " AND id < (SELECT max(id) FROM nodes)",
              node_cutoff);
    sql_write(recording, "DELETE FROM jobs WHERE end_ns < ?", cutoff);
    sql_write(recording, "DELETE FROM incidents WHERE run_ns < ?", cutoff);
    sql_write(recording, "DELETE FROM pins WHERE run_ns < ?", cutoff);
    // The greatest id of a node or an agent stays, so that no new one takes an id that a window
    // has.
    sql_script(recording,
               "DELETE FROM node_times WHERE node NOT IN (SELECT id FROM nodes);"
               "DELETE FROM agents WHERE node NOT IN (SELECT id FROM nodes) AND id < (SELECT "
               "max(id) FROM agents);"
               "DELETE FROM notices WHERE agent NOT IN (SELECT id FROM agents);"
               "DELETE FROM probes WHERE agent NOT IN (SELECT id FROM agents);"
               "DELETE FROM job_members WHERE process NOT IN (SELECT id FROM processes);"
               "DELETE FROM sources WHERE pid AND NOT EXISTS (SELECT 1 FROM processes WHERE node = "
               "sources.node AND pid = sources.pid);"
               "DELETE FROM texts WHERE id NOT IN (SELECT text FROM sources WHERE text NOT NULL)");
}

static bool drop_oldest(struct recording *recording, int64_t before_ns, int64_t now_ns)
{
    int64_t window = sql_integer(recording,
                                 "SELECT id FROM windows WHERE (parent IS NULL OR parent = 0) AND "
                                 "closed AND end_ns < ? ORDER BY first_leaf LIMIT 1",
                                 VALUES(INTEGER(before_ns)));
    if (!window)
        return false;
    int64_t end_ns =
        sql_integer(recording, "SELECT end_ns FROM windows WHERE id = ?", VALUES(INTEGER(window)));
    delete_tree(recording, window);
    // Windows overlap by up to a segment, and a late one reaches far back.
    drop_rows(recording,
              sql_integer(recording,
                          "SELECT min(?, coalesce(min(start_ns), ?1)) FROM windows WHERE closed",
                          VALUES(INTEGER(end_ns))),
              now_ns);
    return true;
}

static bool thin_detail(struct recording *recording, int64_t before_ns, bool spares_pins)
{
    int64_t window = sql_integer(
        recording,
        UNTHINNED(1) " AND end_ns < ?1 AND NOT (?3 AND " IS_PINNED ") ORDER BY first_leaf LIMIT 1",
        VALUES(INTEGER(before_ns), INTEGER(PIN_REACH_NS), INTEGER(spares_pins)));
    if (window)
        thin_level_1(recording, window);
    return window;
}

static bool thin_level_2(struct recording *recording, int64_t before_ns)
{
    int64_t window =
        sql_integer(recording,
                    UNTHINNED(2) " AND end_ns < ? AND NOT EXISTS (SELECT 1 FROM windows AS middle "
                                 "WHERE middle.parent = windows.id AND " HAS_CHILDREN(
                                     "middle") ") ORDER BY first_leaf LIMIT 1",
                    VALUES(INTEGER(before_ns)));
    if (window)
        delete_children(recording, window);
    return window;
}

static int64_t bytes_at_level(struct recording *recording, int level)
{
    sql_write(recording,
              "INSERT INTO window_sizes SELECT id, level, (SELECT total(length(data)) FROM blocks "
              "WHERE window_id = windows.id)"
              "  FROM windows WHERE closed AND id > (SELECT coalesce(max(window_id), 0) FROM "
              "window_sizes)",
              NULL);
    return sql_integer(recording, "SELECT total(bytes) FROM window_sizes WHERE level = ?",
                       VALUES(INTEGER(level)));
}

// Detail may have half of what the windows take, so that neither it nor the old sums crowd out the
// other.
static bool make_room(struct recording *recording, int64_t now_ns)
{
    int64_t fine_bytes = bytes_at_level(recording, 1),
            coarse_bytes = bytes_at_level(recording, 2) + bytes_at_level(recording, 3);
    if (bytes_at_level(recording, 0) > fine_bytes + coarse_bytes &&
        (thin_detail(recording, now_ns - MIN_DETAIL_NS, true) ||
         thin_detail(recording, INT64_MAX, false)))
        return true;
    return (fine_bytes > coarse_bytes / 3 && thin_level_2(recording, INT64_MAX)) ||
           drop_oldest(recording, INT64_MAX, now_ns);
}

// Less than was asked for, if others fill the disk. Free pages then go back to it.
static int64_t afford_bytes(struct recording *recording, int64_t wanted_bytes)
{
    struct statvfs disk;
    if (fstatvfs(recording->lock_fd, &disk) != 0)
        return wanted_bytes;
    int64_t file_bytes = sql_integer(recording, "PRAGMA page_count", NULL) *
                         sql_integer(recording, "PRAGMA page_size", NULL);
    int64_t reserve_bytes = MIN(DISK_RESERVE_BYTES, (int64_t)(disk.f_blocks * disk.f_frsize) / 4);
    int64_t bytes =
        MIN(wanted_bytes, file_bytes + (int64_t)(disk.f_bavail * disk.f_frsize) - reserve_bytes);
    if (file_bytes > bytes)
        sql_script(recording, "PRAGMA incremental_vacuum(4096)");
    return bytes;
}

// Nothing else would close the last segment of an agent that was killed. Its rest may yet come.
static void close_abandoned_segments(struct recording *recording, int64_t now_ns)
{
    sql_write(recording,
              "UPDATE segments SET stage = 'closed' WHERE stage = 'open'"
              "  AND run_start_ns + end_ns - start_ns < iif(agent < (SELECT max(id) FROM agents "
              "WHERE node = segments.node), ?, ?)",
              VALUES(INTEGER(now_ns - HANDOVER_NS), INTEGER(now_ns - LAST_RETURN_NS)));
}

bool recording_thin(struct recording *recording, struct retention retention, int64_t now_ns)
{
    close_abandoned_segments(recording, now_ns);
    int64_t limit_bytes = afford_bytes(recording, retention.bytes);
    // What arrives before the next window closes must fit too.
    return (retention.keep_ns && drop_oldest(recording, now_ns - retention.keep_ns, now_ns)) ||
           thin_detail(recording, now_ns - retention.detail_ns, true) ||
           thin_level_2(recording, now_ns - LEVEL_1_LIVES * retention.detail_ns) ||
           (recording_used_bytes(recording) > limit_bytes - limit_bytes / 8 &&
            make_room(recording, now_ns));
}
