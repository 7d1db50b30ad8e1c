// Finds the cheapest blocks that answer a request.
//
// Windows form a tree over time. One that lies within the range, and within one slice of the
// request's grid, answers with a whole rollup. One that does not gives what slices it has that do,
// and leaves the rest of the range to its children, or in a leaf to the raw blocks. So only the
// ends of a range go down the tree, and the cost follows the answer rather than the run's length.
#pragma once

#include "codec/decoder.h"
#include "facts/progress.h"
#include "store/windows.h"

#define DICTIONARIES_KEPT 32

struct fact_request {
    unsigned kinds; // one, unless each fact is wanted; FACTS_OPEN_TASKS may go with FACTS_TASKS
    field_set fields;
    struct time_range range;
    enum {
        WANTS_SUMS,       // rollups will do, if each falls within a slice of the grid
        WANTS_ROUGH_SUMS, // or is no longer than one, or than a leaf; it then counts at its middle
        WANTS_EACH_FACT,  // each agent's in order of time
    } wants;
    struct time_grid grid;
    int64_t resolution_ns; // blocks between two multiples of this may be left out
    const bool *nodes;     // by index: whose blocks are wanted; null for all
    int64_t agent;         // the only one whose are; or 0

    void *context;
    // Only the part of the facts that is within the range counts. It may change them.
    void (*take)(void *context, struct facts *facts, struct time_range range);
    struct progress progress; // is told segment by segment
};

// Set the first three, and zero the rest.
struct planner {
    struct recording *recording;
    struct dictionary *dictionary; // that the facts' ids are moved to
    const struct map *nodes;       // from an agent to its node's index + 1; null to keep agents
    // If only one job is wanted, all that a thin window has of it lies within its life. Else
    // zeroed.
    struct time_range job_time;

    struct map damaged;     // blocks
    bool has_lost_a_window; // retention took one that stood for others, while it was being read
    bool has_ended;         // by the request's wish

    const struct fact_request *request;
    bool is_in_a_thin_window;
    struct imported {
        const struct planner *planner;
        struct window window;
        struct decoder decoder;
        bool is_sound;
    } imported[DICTIONARIES_KEPT];
    struct buffer bytes, plain;
    struct facts facts;
};

void planner_fini(struct planner *planner);
void planner_read(struct planner *planner, const window_list *windows,
                  const struct fact_request *request);
