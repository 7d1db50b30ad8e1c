#include "store/compactor.h"

#include "store/sql.h"
#include "store/sums_tables.h"
#include "store/window_writer.h"

#define LEAVES_PER_KEEP 8          // only whole ones can be dropped
#define PROBE_WAIT_NS (5 * SECOND) // a segment is better aligned once some probes have followed it
#define STEPS_PER_COMMIT 64        // a transaction is held in memory
#define TOP_LEVEL 3                // of a continuous store, whose oldest window goes whole

struct compactor {
    struct recording *recording;
    struct run run;
    enum {
        STEP_ADD_SEGMENT,
        STEP_CLOSE_LEAF,
        STEP_MAKE_PARENT
    } step;
    bool has_ended;

    struct window_writer writer; // in use if its window has an id
    struct segment segment;
    struct task_runs pieces;
    window_list children;
    bool is_parent_made;
    int64_t commits_at_close; // another connection sees that window only after the next
};

struct compactor *compactor_create(struct recording *recording)
{
    struct compactor *compactor = NEW(struct compactor);
    compactor->recording = recording;
    compactor->commits_at_close = recording->commits; // the last compactor may have closed one
    recording_read_run(recording, &compactor->run);
    if (recording->format == RECORDING_FORMAT)
        windows_delete_unclosed(recording);
    return compactor;
}

void compactor_destroy(struct compactor *compactor)
{
    if (!compactor)
        return;
    window_writer_fini(&compactor->writer);
    array_fini(&compactor->children);
    free(compactor);
}

static void begin_window(struct compactor *compactor, int64_t level)
{
    window_writer_init(&compactor->writer, compactor->run.nominal_period_ns);
    compactor->writer.keeps_families = compactor->run.is_continuous;
    compactor->writer.window.id = windows_begin(compactor->recording, level);
}

static void end_window(struct compactor *compactor)
{
    window_writer_fini(&compactor->writer);
    compactor->writer = (struct window_writer){0};
    compactor->commits_at_close = compactor->recording->commits;
}

static void begin_parent(struct compactor *compactor)
{
    struct window parent = {0};
    array_each(child, &compactor->children)
        window_include(&parent, child);
    begin_window(compactor, parent.level);
    compactor->step = STEP_MAKE_PARENT;
}

// The leaf waits for the open segments that started with its own, but not for ever.
static bool is_leaf_complete(struct compactor *compactor, int64_t leaf_ns, int64_t now_ns)
{
    int64_t first_ns = compactor->writer.first_ns;
    return now_ns > first_ns + 2 * leaf_ns + 2 * PROBE_WAIT_NS ||
           !sql_integer(compactor->recording,
                        "SELECT 1 FROM segments WHERE stage != 'stored' AND window_id IS NULL"
                        "  AND run_start_ns BETWEEN ? AND ?",
                        VALUES(INTEGER(first_ns), INTEGER(first_ns + leaf_ns - leaf_ns / 32)));
}

bool compactor_begin_step(struct compactor *compactor, int64_t keep_ns, int64_t now_ns)
{
    struct recording *recording = compactor->recording;
    struct window_writer *writer = &compactor->writer;
    compactor->has_ended = now_ns == RUN_HAS_ENDED;
    if (recording->has_failed)
        return false;
    if (!writer->window.id) {
        windows_read_waiting(recording, WINDOWS_IN_A_PARENT, &compactor->children);
        if (compactor->children.count && !compactor->has_ended &&
            recording->commits == compactor->commits_at_close)
            return false;
        if (compactor->children.count) {
            begin_parent(compactor);
            return true;
        }
    }

    int64_t leaf_ns = keep_ns ? CLAMP(keep_ns / LEAVES_PER_KEEP, SECOND, LEAF_NS) : LEAF_NS;
    struct segment_row row;
    bool is_due =
        recording_find_closed_segment(recording, now_ns - MIN(PROBE_WAIT_NS, leaf_ns / 4), &row);
    if (writer->window.id && (is_due ? !window_writer_has_room(writer, &row, leaf_ns)
                                     : is_leaf_complete(compactor, leaf_ns, now_ns))) {
        compactor->step = STEP_CLOSE_LEAF;
        return true;
    }
    if (!is_due)
        return false;
    if (!writer->window.id)
        begin_window(compactor, 0);
    compactor->step = STEP_ADD_SEGMENT;
    compactor->segment.is_damaged =
        !segment_init(&compactor->segment, recording, &compactor->run, &row);
    sql_write(recording, "UPDATE segments SET window_id = ? WHERE id = ?",
              VALUES(INTEGER(writer->window.id), INTEGER(row.id)));
    return true;
}

static void make_parent(struct compactor *compactor)
{
    struct recording *recording = compactor->recording, *own = NULL;
    struct error error;
    // While the run goes on, the recording is another thread's.
    compactor->is_parent_made =
        (compactor->has_ended ||
         recording_open(recording_folder(recording), &own, &(struct run){0}, &error)) &&
        window_writer_add_children(&compactor->writer, own ? own : recording,
                                   &compactor->children) &&
        (!own || (recording_check(own, &error) && !recording_is_damaged(own)));
    recording_close(own);
    if (compactor->is_parent_made)
        window_writer_close(&compactor->writer);
}

void compactor_compute(struct compactor *compactor)
{
    if (compactor->step == STEP_ADD_SEGMENT)
        window_writer_add_segment(&compactor->writer, &compactor->segment, &compactor->pieces);
    else if (compactor->step == STEP_CLOSE_LEAF)
        window_writer_close(&compactor->writer);
    else
        make_parent(compactor);
}

static void finish_segment(struct compactor *compactor)
{
    struct segment *segment = &compactor->segment;
    sums_tables_add(compactor->recording, compactor->writer.window.id, segment, &compactor->pieces);
    if (segment->is_damaged)
        sql_write(compactor->recording, "UPDATE segments SET stage = 'damaged' WHERE id = ?",
                  VALUES(INTEGER(segment->row.id)));
    task_runs_fini(&compactor->pieces);
    segment_fini(segment);
}

void compactor_finish_step(struct compactor *compactor)
{
    struct recording *recording = compactor->recording;
    struct window_writer *writer = &compactor->writer;
    bool is_parent = compactor->step == STEP_MAKE_PARENT;
    if (is_parent)
        windows_set_parent(recording, &compactor->children,
                           compactor->is_parent_made ? writer->window.id : 0);
    if (is_parent && !compactor->is_parent_made) {
        windows_delete(recording, writer->window.id);
        end_window(compactor);
        return;
    }
    windows_add_blocks(recording, writer->window.id, &writer->blocks);
    block_list_clear(&writer->blocks);
    if (compactor->step == STEP_ADD_SEGMENT) {
        finish_segment(compactor);
    } else {
        windows_close(recording, &writer->window);
        if (compactor->run.is_continuous && writer->window.level >= TOP_LEVEL)
            windows_set_parent(recording, &(window_list){&writer->window, 1, 1}, 0);
        end_window(compactor);
    }
}

bool compactor_finish_run(struct compactor *compactor, int64_t length_ns, _Atomic int64_t *done,
                          struct error *error)
{
    struct recording *recording = compactor->recording;
    recording_read_run(recording, &compactor->run);
    int64_t keep_ns = compactor->run.settings.keep_ns;
    if (compactor->run.is_finished)
        return true;
    recording_close_all_segments(recording);
    for (int steps = 1; compactor_begin_step(compactor, keep_ns, RUN_HAS_ENDED); steps++) {
        *done += compactor->step == STEP_ADD_SEGMENT;
        compactor_compute(compactor);
        compactor_finish_step(compactor);
        if (steps % STEPS_PER_COMMIT == 0 &&
            recording_commit(recording, length_ns, error) == COMMIT_FAILED)
            return false;
    }
    if (compactor->run.is_continuous)
        return recording_check(recording, error);
    if (keep_ns)
        recording_drop_expired(recording, keep_ns, length_ns);
    windows_read_roots(recording, windows_last(recording), &compactor->children);
    if (compactor->children.count > 1) {
        begin_parent(compactor);
        compactor_compute(compactor);
        compactor_finish_step(compactor);
    }
    return recording_check(recording, error);
}
