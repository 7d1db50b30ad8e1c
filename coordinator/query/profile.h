// A recording as readers see it: one dictionary, one clock, and only what the user selected. Ask it
// things through query.h, intervals.h and scan.h.
//
// Those calls return no status. The first failure sticks, and profile_check() reports it.
#pragma once

#include "common/moment.h"
#include "facts/aggregate.h"
#include "facts/code_sites.h"
#include "facts/progress.h"
#include "facts/run.h"
#include "model/gauge.h"
#include "query/jobs.h"

#define STATE_BIT(state) (1U << (state))
#define RUNNING_STATES (STATE_BIT(STATE_PYTHON) | STATE_BIT(STATE_NATIVE))
#define ALL_STATES (STATE_BIT(STATE_COUNT) - 1)
#define BLOCKED_STATES (ALL_STATES & ~(STATE_BIT(STATE_BLOCKED) - 1))

// An empty list selects all.
struct selection {
    text_list nodes; // names or shell patterns
    integer_list pids;
    text_list labels;      // of processes: KEY=PATTERN, all of which must match
    text_list conditions;  // the same, on the labels of query/labels.h
    const char *task;      // a shell pattern for its name or group, or null
    bool is_task_a_group;  // only, which rollups can answer
    text_list jobs, ranks; // shell patterns
    int64_t from_ns, to_ns;
    struct moment from, to; // these narrow that range, once the run is known
    text_list own;          // packages that count as the job's own code
    unsigned states;
    const struct selection *unless; // leaves out the processes that this selects; may be null
    int64_t only_node;              // an id, or 0
    uint64_t only_process;          // an identity, or 0
    struct leaf_range only_leaves;  // from catalog_next_leaf(); or zeroed
    const struct jobs *only_jobs;   // with this, only those of its jobs...
    const bool *is_job_wanted;      // ...that this marks
};

#define SELECT_EVERYTHING ((struct selection){.to_ns = INT64_MAX, .states = ALL_STATES})

// These two are known once an answer has had them, and bear their last names. Their figures come
// from profile_load_totals().
struct profile_process {
    uint32_t node; // an index
    struct process_row row;
    uint32_t row_id;
    uint64_t identity;
    struct time_range seen;
    struct rss peak; // each part at its own
    int64_t peak_resident_kib;
};

struct profile_thread {
    uint32_t process; // an index
    uint32_t tid, name, row_id;
    int64_t wall_ns, spans, cpu_ns, starved_ns;
};

// One gauge of one owner and device, over the selection.
struct counter_sum {
    Wire__Gauge gauge;
    uint32_t node, process, device; // as in a reading
    int64_t length_ns, mean, peak, limit;
};

// It must not move.
struct profile {
    struct run run;
    struct selection selection; // it may be narrowed until the first question
    struct time_range job_time; // in a continuous store, the life of the selected jobs; or zeroed
    struct dictionary dictionary;
    struct rulebook rules;
    struct code_sites sites;
    struct jobs jobs;      // once profile_load_jobs() has been called
    const char *label_key; // for BY_PROCESS_LABEL; set it before the first question
    node_rows nodes;
    ARRAY(struct profile_process) processes;
    ARRAY(struct profile_thread) threads;
    ARRAY(struct counter_sum) counters;
    struct progress progress;
    bool was_asked;
    bool has_traces;    // from PyTorch's profiler
    bool was_cut_short; // the last scan

    // This module's own.
    struct recording *recording;
    struct store_reader *reader;
    bool owns_recording, has_totals;
    struct arena texts;
    struct map process_indexes, thread_indexes; // by identity, plus 1
    ARRAY(number_list) derived;                 // by label, then by what it is derived from
    ARRAY(uint8_t) selected_rows;               // of processes, plus 1
    struct facts traced_gpu_time;               // once a query has needed it; see traces.h
};

// The selection's lists stay the caller's. Fails if it names a node that is not there. Finish the
// profile either way.
MUST_CHECK bool profile_open(struct profile *profile, const char *path, struct selection selection,
                             struct error *error);
// The same on a recording that stays the caller's.
MUST_CHECK bool profile_init(struct profile *profile, struct recording *recording,
                             struct selection selection, struct error *error);
// On the same recording as another, which must outlive it.
MUST_CHECK bool profile_init_beside(struct profile *profile, const struct profile *other,
                                    struct selection selection, struct error *error);
void profile_fini(struct profile *profile);
MUST_CHECK bool profile_check(const struct profile *profile, struct error *error);

struct time_range profile_range(const struct profile *profile); // that is selected
const struct node_row *profile_find_node(const struct profile *profile, int64_t id); // or null
bool profile_selects_node(const struct profile *profile, const struct node_row *node);
bool profile_selects_process(const struct profile *profile, const struct node_row *node,
                             uint32_t pid, uint64_t start_ticks, const char *labels);
bool profile_selects_task(const struct profile *profile, const char *name, const char *group);
bool profile_selects_event(const struct profile *profile, const struct event *event); // by its task

const struct jobs *profile_load_jobs(struct profile *profile);
const struct job_member *profile_find_member(struct profile *profile,
                                             uint32_t process_row); // or null

// From the dictionary's rows to indexes. A node's own row gives WHOLE_NODE.
uint32_t profile_meet_process(struct profile *profile, uint32_t row);
uint32_t profile_meet_thread(struct profile *profile, uint32_t row);

// Names, appended to `text`.
void profile_label_process(const struct profile *profile, uint32_t index, struct buffer *text);
void profile_label_times(const struct profile *profile, struct time_range time,
                         struct buffer *text); // by the clock
void profile_label_thread(const struct profile *profile, uint32_t index, struct buffer *text);
void profile_label_gpu(const struct profile *profile, uint32_t device, bool with_model,
                       struct buffer *text);
void profile_label_gauge(const struct profile *profile, Wire__Gauge gauge, uint32_t device,
                         struct buffer *text);
void profile_label_tid(const struct profile *profile, uint32_t process, uint32_t tid,
                       struct buffer *text);
