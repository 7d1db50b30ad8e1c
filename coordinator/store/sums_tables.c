#include "store/sums_tables.h"

#include "facts/aggregate.h"
#include "store/processes.h"
#include "store/sql.h"

// A process that came and went between two inventories is known only from its samples.
static int64_t put_process(struct recording *recording, const struct segment *segment, uint32_t id)
{
    const struct dictionary *dictionary = segment->sites->dictionary;
    struct process_row row = dictionary_process(dictionary, id);
    Wire__Inventory__Entry entry = WIRE__INVENTORY__ENTRY__INIT;
    entry.pid_namespace = row.pid_namespace;
    entry.pid = row.pid;
    entry.start_ticks = row.start_ticks;
    entry.role = row.role;
    entry.title = (char *)dictionary_string(dictionary, row.title);
    entry.python = (char *)dictionary_string(dictionary, row.python);
    entry.command = (char *)dictionary_string(dictionary, row.command);
    entry.labels = (char *)dictionary_string(dictionary, row.labels);
    return processes_put(recording, segment->row.agent, &entry, false);
}

static void add_peaks(struct recording *recording, const struct facts *memory,
                      const struct map *processes)
{
    struct aggregate peaks = {1, .metrics = FIELD(RESIDENT_KIB) | FIELD(LIMIT)};
    aggregate_add_by(&peaks, FIELD(PROCESS_ROW), memory, ALL_TIME);
    for (size_t i = 0; i < peaks.count; i++)
        sql_write(recording,
                  "UPDATE processes SET peak_kib = ?2, limit_kib = nullif(?3, 0)"
                  "  WHERE id = ?1 AND coalesce(peak_kib, 0) < ?2",
                  VALUES(INTEGER(map_get(processes, *aggregate_key(&peaks, i))),
                         INTEGER(aggregate_integer(&peaks, i, FIELD_RESIDENT_KIB)),
                         INTEGER(aggregate_integer(&peaks, i, FIELD_LIMIT))));
    aggregate_fini(&peaks);
}

// An event loop's task may have a piece for each sample.
static void add_tasks(struct recording *recording, int64_t window, const struct task_runs *pieces,
                      const struct map *processes)
{
    struct map walls_ns = {0};
    array_each(piece, &pieces->list) {
        uint64_t key = (uint64_t)piece->process_row << 32 | piece->name;
        map_put(&walls_ns, key, map_get(&walls_ns, key) + piece->on_stack_ns);
    }
    array_each(piece, &pieces->list) {
        uint64_t key = (uint64_t)piece->process_row << 32 | piece->name,
                 wall_ns = map_get(&walls_ns, key);
        if (wall_ns)
            sql_write(recording,
                      "INSERT INTO task_sums VALUES (?1, ?2, ?3, ?4)"
                      "  ON CONFLICT DO UPDATE SET wall_ns = wall_ns + ?4",
                      VALUES(INTEGER(window), INTEGER(map_get(processes, piece->process_row)),
                             TEXT(task_run_name(pieces, piece)), INTEGER(wall_ns)));
        map_remove(&walls_ns, key);
    }
    map_fini(&walls_ns);
}

void sums_tables_add(struct recording *recording, int64_t window, const struct segment *segment,
                     const struct task_runs *pieces)
{
    const struct dictionary *dictionary = segment->sites->dictionary;
    struct map processes = {0}; // from a row of the dictionary to one of the table
    array_each(each, &segment->decoder.processes) {
        int64_t id = put_process(recording, segment, each->process);
        if (id)
            map_put(&processes, each->process, id);
    }
    add_peaks(recording, &segment->memory, &processes);
    array_each(thread, &segment->threads) {
        struct thread_row row = dictionary_thread(dictionary, thread->row);
        sql_write(
            recording,
            "INSERT INTO thread_sums VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE"
            "  SET name = ?4, wall_ns = wall_ns + ?5, cpu_ns = cpu_ns + ?6,"
            "    starved_ns = starved_ns + ?7",
            VALUES(INTEGER(window), INTEGER(map_get(&processes, row.process)), INTEGER(row.tid),
                   TEXT(dictionary_string(dictionary, row.name)), INTEGER(thread->wall_ns),
                   INTEGER(thread->cpu_ns), INTEGER(thread->starved_ns)));
    }
    add_tasks(recording, window, pieces, &processes);
    map_fini(&processes);
}
