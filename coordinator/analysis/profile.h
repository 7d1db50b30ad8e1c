// A recording as readers see it: one dictionary, one clock, and only what the user selected.
#pragma once

#include "common/options.h"
#include "recording/recording.h"

#define STATE_BIT(state) (1U << (state))
#define RUNNING_STATES (STATE_BIT(STATE_PYTHON) | STATE_BIT(STATE_NATIVE))
#define ALL_STATES (STATE_BIT(STATE_COUNT) - 1)
#define BLOCKED_STATES (ALL_STATES & ~(STATE_BIT(STATE_BLOCKED) - 1))

// An empty list selects all.
struct selection {
    text_list nodes; // names or shell patterns
    integer_list pids;
    const char *task; // a shell pattern, or null
    int64_t from_ns, to_ns;
    unsigned states;
};
#define SELECT_EVERYTHING ((struct selection){.to_ns = INT64_MAX, .states = ALL_STATES})

// These two are known once a scan has met them, and bear the last names that it met.
struct profile_process {
    uint32_t node; // an index
    struct process_row row;
};

struct profile_thread {
    uint32_t process; // an index
    uint32_t tid, name;
    int64_t cpu_ns, starved_ns;
};

struct observation {
    uint32_t thread; // an index
    struct sample sample;
    int64_t start_ns; // only in a scan with times
    int64_t weight_ns;
};

typedef void observer(void *context, const struct observation *observation);

struct profile {
    struct recording *recording;
    struct run run;
    struct selection selection;
    struct dictionary dictionary;
    node_rows nodes;
    ARRAY(struct profile_process) processes;
    ARRAY(struct profile_thread) threads;
    size_t damaged_segments;

    struct arena texts;
    struct intern process_keys, thread_keys;
};

// The recording stays the caller's, and so do the selection's lists. Fails if the selection names a
// node that is not there. Finish the profile either way.
MUST_CHECK bool profile_init(struct profile *profile, struct recording *recording,
                             struct selection selection, struct error *error);
void profile_fini(struct profile *profile);

// With times, each thread's observations come in order. Without, it is much faster. Call it once.
MUST_CHECK bool profile_scan(struct profile *profile, bool with_times, observer *observe,
                             void *context, struct error *error);

bool profile_selects_node(const struct profile *profile, const struct node_row *node);

// Labels, appended to `text`.
void profile_label_process(const struct profile *profile, uint32_t index, struct buffer *text);
void profile_label_thread(const struct profile *profile, uint32_t index, struct buffer *text);
