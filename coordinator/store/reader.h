// A recording's facts, as they were at one moment. It never writes to the recording, and holds no
// lock for longer than one statement.
//
// Segments that are in no window yet, which in format 1 is all of them, are first made into windows
// of its own, in a temporary database. So there is one way to read.
#pragma once

#include "store/planner.h"

// It must not move.
struct store_reader {
    // Set these before the first read. Waiting segments that are outside them are left out.
    struct time_range scope;
    const bool *scope_nodes;       // by index
    struct leaf_range only_leaves; // or zeroed

    struct recording *recording, *scratch;
    const struct run *run;
    struct map nodes; // from an agent to its node's index + 1
    int64_t last_window;
    segment_rows waiting;
    window_list scratch_windows;
    bool has_read_waiting;
    struct map damaged_windows; // to their numbers of damaged segments
    struct planner planner, scratch_planner;
};

// The run, the nodes and the dictionary must outlive it.
void store_reader_init(struct store_reader *reader, struct recording *recording,
                       const struct run *run, const node_rows *nodes,
                       struct dictionary *dictionary);
void store_reader_fini(struct store_reader *reader);

enum read_result {
    READ_WHOLE,
    READ_ENDED,     // as the request wished
    READ_OVERTAKEN, // by retention, so sums may lack what is still kept; ask again
};

enum read_result store_reader_read(struct store_reader *reader, const struct fact_request *request);
// Adds the ranges that were sampled, whether in its scope or not.
void store_reader_read_coverage(struct store_reader *reader, covered_list *covered);
bool store_reader_has_timed_tasks(struct store_reader *reader);
// Segments and blocks, of those that it has met.
size_t store_reader_count_damaged(const struct store_reader *reader);
MUST_CHECK bool store_reader_check(const struct store_reader *reader, struct error *error);
