#include "store/reader.h"

#include "store/ray_tasks.h"
#include "store/sql.h"
#include "store/window_writer.h"

#define MAX_ATTEMPTS 8

static void take_snapshot(struct store_reader *reader)
{
    struct recording *recording = reader->recording;
    // The two must agree, and a writer's own connection may be within a transaction already.
    sql_script(recording, "SAVEPOINT snapshot");
    reader->last_window = recording->format > 1 ? windows_last(recording) : 0;
    recording_read_waiting_segments(recording, &reader->waiting);
    sql_script(recording, "RELEASE snapshot");
}

void store_reader_init(struct store_reader *reader, struct recording *recording,
                       const struct run *run, const node_rows *nodes, struct dictionary *dictionary)
{
    *reader = (struct store_reader){ALL_TIME, .recording = recording, .run = run};
    reader->planner = reader->scratch_planner =
        (struct planner){recording, dictionary, .nodes = &reader->nodes};
    struct map indexes = {0};
    array_each(node, nodes)
        map_put(&indexes, node->id, node - nodes->items + 1);
    sqlite3_stmt *query = sql_query(recording, "SELECT id, node FROM agents", NULL);
    while (sql_step(recording, query))
        if (map_get(&indexes, sqlite3_column_int64(query, 1)))
            map_put(&reader->nodes, sqlite3_column_int64(query, 0),
                    map_get(&indexes, sqlite3_column_int64(query, 1)));
    map_fini(&indexes);
    take_snapshot(reader);
}

void store_reader_fini(struct store_reader *reader)
{
    planner_fini(&reader->planner);
    planner_fini(&reader->scratch_planner);
    recording_close(reader->scratch);
    map_fini(&reader->nodes);
    map_fini(&reader->damaged_windows);
    array_fini(&reader->waiting);
    array_fini(&reader->scratch_windows);
}

// A segment's events, and its first readings, can start before it does.
static bool is_in_scope(const struct store_reader *reader, const struct segment_row *row,
                        const struct alignment *alignment)
{
    uint64_t node = map_get(&reader->nodes, row->agent);
    int64_t reach_ns = MIN(alignment_apply(alignment, row->start_ns) - MINUTE,
                           alignment_apply(alignment, row->events_since_ns));
    return node && (!reader->scope_nodes || reader->scope_nodes[node - 1]) &&
           alignment_apply(alignment, row->end_ns) >= reader->scope.start_ns &&
           reach_ns < reader->scope.end_ns;
}

static void store_blocks(struct recording *scratch, struct window_writer *writer, bool closes)
{
    if (!writer->window.id)
        writer->window.id = windows_begin(scratch, 0);
    if (closes)
        window_writer_close(writer);
    windows_add_blocks(scratch, writer->window.id, &writer->blocks);
    block_list_clear(&writer->blocks);
    if (closes)
        windows_close(scratch, &writer->window);
}

// False if the coordinator has meanwhile stored it in a window, or dropped it.
static bool add_segment(struct store_reader *reader, struct window_writer *writer,
                        const struct segment_row *row)
{
    if (!window_writer_has_room(writer, row, LEAF_NS)) {
        store_blocks(reader->scratch, writer, true);
        window_writer_fini(writer);
        window_writer_init(writer, reader->run->nominal_period_ns);
    }
    struct segment segment;
    bool is_there = segment_init(&segment, reader->recording, reader->run, row);
    if (is_there) {
        struct task_runs pieces;
        window_writer_add_segment(writer, &segment, &pieces);
        task_runs_fini(&pieces);
        store_blocks(reader->scratch, writer, false);
    }
    segment_fini(&segment);
    return is_there || reader->run->is_finished || recording_is_damaged(reader->recording);
}

static bool make_own_windows(struct store_reader *reader, bool is_last_attempt)
{
    struct window_writer writer;
    struct alignment alignment = {0};
    bool is_current = true;
    recording_close(reader->scratch);
    reader->scratch_planner.recording = reader->scratch = recording_open_temporary();
    window_writer_init(&writer, reader->run->nominal_period_ns);
    array_each(row, &reader->waiting) {
        alignment_load(&alignment, reader->recording, reader->run, row);
        if (is_current && is_in_scope(reader, row, &alignment))
            is_current = add_segment(reader, &writer, row) || is_last_attempt;
    }
    if (writer.window.id)
        store_blocks(reader->scratch, &writer, true);
    window_writer_fini(&writer);
    alignment_fini(&alignment);
    windows_read_roots(reader->scratch, INT64_MAX, &reader->scratch_windows);
    return is_current;
}

static void read_waiting_segments(struct store_reader *reader)
{
    if (reader->only_window)
        reader->waiting.count = 0;
    for (int attempt = 1; !reader->has_read_waiting && reader->waiting.count &&
                          !make_own_windows(reader, attempt == MAX_ATTEMPTS);
         attempt++)
        take_snapshot(reader);
    reader->has_read_waiting = true;
}

static void read_roots(const struct store_reader *reader, window_list *roots)
{
    if (reader->only_window)
        windows_read_one(reader->recording, reader->only_window, roots);
    else if (reader->last_window)
        windows_read_roots(reader->recording, reader->last_window, roots);
}

static void note_damage(struct store_reader *reader, const window_list *windows, int64_t sign,
                        struct time_range range)
{
    array_each(window, windows)
        if (window->damaged && time_range_overlaps(range, window->time))
            map_put(&reader->damaged_windows, sign * window->id, window->damaged);
}

enum read_result store_reader_read(struct store_reader *reader, const struct fact_request *request)
{
    read_waiting_segments(reader);
    window_list roots = {0};
    read_roots(reader, &roots);
    note_damage(reader, &roots, 1, request->range);
    note_damage(reader, &reader->scratch_windows, -1, request->range);
    reader->planner.has_lost_a_window = reader->scratch_planner.has_ended = false;
    planner_read(&reader->planner, &roots, request);
    if (!reader->planner.has_ended)
        planner_read(&reader->scratch_planner, &reader->scratch_windows, request);
    array_fini(&roots);
    return reader->planner.has_ended || reader->scratch_planner.has_ended ? READ_ENDED
           : reader->planner.has_lost_a_window                            ? READ_OVERTAKEN
                                                                          : READ_WHOLE;
}

struct coverage_sink {
    covered_list *covered;
    const struct dictionary *dictionary;
};

static void take_coverage(void *context, struct facts *facts, struct time_range range)
{
    (void)range;
    const struct coverage_sink *sink = context;
    covered_add_facts(sink->covered, facts, sink->dictionary);
}

void store_reader_read_coverage(struct store_reader *reader, covered_list *covered)
{
    window_list roots = {0};
    read_roots(reader, &roots);
    for (size_t i = roots.count; i-- > 0;)
        if (!time_range_overlaps(reader->recording->scope.time, roots.items[i].time))
            array_remove(&roots, i);
    planner_read(&reader->planner, &roots,
                 &(struct fact_request){
                     KIND_BIT(FACTS_COVERAGE), fields_recorded(FACTS_COVERAGE), ALL_TIME,
                     .context = &(struct coverage_sink){covered, reader->planner.dictionary},
                     .take = take_coverage});
    array_fini(&roots);
    struct alignment alignment = {0};
    array_each(row, &reader->waiting) {
        alignment_load(&alignment, reader->recording, reader->run, row);
        array_push(covered, segment_coverage(row, &alignment));
        array_last(covered)->node = map_get(&reader->nodes, row->agent) - 1;
    }
    alignment_fini(&alignment);
}

bool store_reader_has_timed_tasks(struct store_reader *reader)
{
    // Exact times are detail, and thin windows have only the sums of sampled runs.
    if (recording_read_thin_time(reader->recording).end_ns)
        return false;
    read_waiting_segments(reader);
    window_list roots = {0};
    read_roots(reader, &roots);
    bool has = recording_has_ray_tasks(reader->recording);
    array_each(window, &roots)
        has |= window->has_timed_tasks &&
               time_range_overlaps(reader->recording->scope.time, window->time);
    array_each(window, &reader->scratch_windows)
        has |= window->has_timed_tasks;
    array_fini(&roots);
    return has;
}

size_t store_reader_count_damaged(const struct store_reader *reader)
{
    size_t count = reader->planner.damaged.count + reader->scratch_planner.damaged.count;
    for (size_t i = 0; i < reader->damaged_windows.capacity; i++)
        count += reader->damaged_windows.entries[i].value;
    return count;
}

bool store_reader_check(const struct store_reader *reader, struct error *error)
{
    return recording_check(reader->recording, error) &&
           (!reader->scratch || recording_check(reader->scratch, error));
}
