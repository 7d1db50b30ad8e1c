// A recording as readers see it: one dictionary, one clock, and only what the user selected.
#pragma once

#include "common/options.h"
#include "store/recording.h"

#define STATE_BIT(state) (1U << (state))
#define RUNNING_STATES (STATE_BIT(STATE_PYTHON) | STATE_BIT(STATE_NATIVE))
#define ALL_STATES (STATE_BIT(STATE_COUNT) - 1)
#define BLOCKED_STATES (ALL_STATES & ~(STATE_BIT(STATE_BLOCKED) - 1))

// Two segments may be aligned by different probes, and then meet only this closely.
#define SEAM_NS MILLISECOND

// An empty list selects all.
struct selection {
    text_list nodes; // names or shell patterns
    integer_list pids;
    text_list labels; // KEY=PATTERN, all of which must match
    const char *task; // a shell pattern for its name or group, or null
    int64_t from_ns, to_ns;
    unsigned states;
    const struct selection *unless;  // leaves out the processes that this selects; may be null
    int64_t only_node;               // an id, or 0
    struct process_row only_process; // with a pid of 0, any
};
#define SELECT_EVERYTHING ((struct selection){.to_ns = INT64_MAX, .states = ALL_STATES})

// These two are known once a scan has met them, and bear the last names that it met.
struct profile_process {
    uint32_t node; // an index
    struct process_row row;
    uint32_t row_id;
    struct rss peak;
};

struct profile_thread {
    uint32_t process; // an index
    uint32_t tid, name;
    int64_t cpu_ns, starved_ns;
};

struct observation {
    uint32_t thread; // an index
    struct sample sample;
    int64_t start_ns, end_ns;   // only in a scan with times
    int64_t weight_ns;          // by the node's clock, so that it is whole periods
    int64_t cpu_ns, growth_kib; // as in struct span; without times, growth is the rises alone
    bool begins_task;
    int64_t gpu_ns, gpu_kib; // only in a charge, which has no length
};

// Processes are indexes, and times the run's. Each function may be null.
struct observers {
    void *context;
    bool needs_times; // then each thread's samples come in order; without, it is much faster
    void (*sample)(void *context, const struct observation *observation);
    void (*level)(void *context, const struct rss_interval *level);
    void (*event)(void *context, const struct event *event); // only with times
    void (*reading)(void *context, const struct reading *reading);
    void (*gpu_sample)(void *context, const struct observation *observation); // each comes late
};

// One segment, by its node's real clock and by the run's.
struct real_anchor {
    int64_t real_ns, real_end_ns;
    int64_t run_ns, run_end_ns;
};

// Hears of each selected segment once it is read, and may end the scan. The function may be null.
struct pace {
    void *context;
    bool (*should_end)(void *context, const struct segment_row *segment);
};

struct profile {
    struct recording *recording;
    struct run run;
    struct selection selection;
    struct dictionary dictionary;
    node_rows nodes;
    ARRAY(struct profile_process) processes;
    ARRAY(struct profile_thread) threads;
    struct reading_sums readings; // of the last scan
    size_t damaged_segments;      // the most that a scan has met
    struct pace pace;
    bool was_scanned;
    bool was_cut_short; // the last scan, by its pace

    struct arena texts;
    struct intern process_keys, thread_keys;
    ARRAY(ARRAY(struct real_anchor)) real_clocks; // by node
};

// The recording stays the caller's, and so do the selection's lists. Fails if the selection names a
// node that is not there. Finish the profile either way.
MUST_CHECK bool profile_init(struct profile *profile, struct recording *recording,
                             struct selection selection, struct error *error);
void profile_fini(struct profile *profile);

MUST_CHECK bool profile_scan(struct profile *profile, const struct observers *observers,
                             struct error *error);

// After a scan: reads part of one process's samples again, and leaves the profile as it is. A
// failure sticks to the recording.
void profile_revisit(struct profile *profile, uint32_t process, int64_t from_ns, int64_t to_ns,
                     const struct observers *observers);

// Of the batches that a scan with times would read.
int64_t profile_selected_bytes(struct profile *profile);

const struct node_row *profile_find_node(const struct profile *profile, int64_t id); // or null
// After a scan: from the real time of the process's node.
int64_t profile_time_from_real(const struct profile *profile, uint32_t process, int64_t real_ns);

bool profile_selects_node(const struct profile *profile, const struct node_row *node);
bool profile_selects_process(const struct profile *profile, uint32_t pid, const char *labels);
bool profile_leaves_out(const struct profile *profile, const struct node_row *node, uint32_t pid,
                        const char *labels); // for `unless`
bool profile_selects_task(const struct profile *profile, const char *name, uint32_t task_source);
bool profile_selects_event(const struct profile *profile,
                           const struct event *event); // by all but its process
void profile_clip_event(const struct profile *profile, struct event *event);

// Labels, appended to `text`.
void profile_label_process(const struct profile *profile, uint32_t index, struct buffer *text);
void profile_label_thread(const struct profile *profile, uint32_t index, struct buffer *text);
void profile_label_gpu(const struct profile *profile, uint32_t device, bool with_model,
                       struct buffer *text);
void profile_label_gauge(const struct profile *profile, const struct reading *reading,
                         struct buffer *text);
void profile_label_tid(const struct profile *profile, uint32_t process, uint32_t tid,
                       struct buffer *text);
