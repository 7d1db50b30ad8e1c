// Makes the blocks of one window: a leaf from segments, or a coarser one from its children. It
// stores nothing, so any thread may run it.
#pragma once

#include "store/rollup.h"
#include "store/segment.h"
#include "store/windows.h"

// The length of a run that a leaf's segments start within.
#define LEAF_NS MAX_SEGMENT_NS

// It must not move.
struct window_writer {
    struct window window;
    block_list blocks; // made so far; the caller takes them
    struct dictionary dictionary;
    struct code_sites sites;
    ARRAY(struct rollup) rollups;
    struct task_runs open_runs;
    covered_list covered;
    int64_t first_ns, bytes; // of its segments

    bool keeps_families;     // see FIELD_FAMILY_ROW; set it before adding anything
    struct map families;     // from a hash of their labels to a process's row, plus 1
    number_list family_rows; // the same, by any process's row
};

void window_writer_init(struct window_writer *writer, int64_t period_ns);
void window_writer_fini(struct window_writer *writer);

// Whether the segment belongs with those that it has.
bool window_writer_has_room(const struct window_writer *writer, const struct segment_row *segment,
                            int64_t leaf_ns);
// Decodes it, and fills `pieces`, which must be empty, with its threads' pieces before they are
// joined.
void window_writer_add_segment(struct window_writer *writer, struct segment *segment,
                               struct task_runs *pieces);
// In place of segments, for facts that are on the run's clock and in its dictionary already. Add
// the time that was covered first.
void window_writer_add_coverage(struct window_writer *writer, struct covered covered);
void window_writer_add_facts(struct window_writer *writer, int64_t agent, struct facts *facts);
void window_writer_add_pieces(struct window_writer *writer, int64_t agent,
                              struct task_runs *pieces);
// False if they cannot be read whole, or are too much for one window.
MUST_CHECK bool window_writer_add_children(struct window_writer *writer,
                                           struct recording *recording,
                                           const window_list *children);
void window_writer_close(struct window_writer *writer);
