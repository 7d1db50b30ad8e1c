// RUN/recording.sqlite. No other module knows its tables; docs/recording.md describes them.
//
// Most calls return no status. The first failure sticks, later calls do nothing, and
// recording_check(), recording_commit() and recording_finish() report it.
#pragma once

#include "common/machine.h"
#include "proto/decoder.h"
#include "proto/labels.h"
#include "proto/link.pb-c.h"

#define RECORDING_FILE "recording.sqlite"
#define RECORDING_FORMAT 1
#define UNLIMITED (-1)

struct run_settings {
    int64_t period_ns;
    int64_t nodes, gpu_nodes, max_targets; // or UNLIMITED
    unsigned include;
    double cpu_budget;
    bool is_paused;
    struct labels labels;
};

// Times in a run count from its start.
struct run {
    uint64_t id;
    char host[HOST_NAME_MAX + 1], boot_id[40];
    int64_t started_real_ns;
    int64_t started_monotonic_ns; // in that boot
    int64_t nominal_period_ns;
    int64_t length_ns; // so far
    bool is_finished;
    struct run_settings settings;

    int64_t ray_withheld; // tasks
    struct error ray_problem;
};

struct node_row {
    int64_t id;
    const char *machine, *name, *host;
    uint32_t gpus;
    bool is_head, is_sampled, is_connected;
    bool is_flushed; // its agent has said that it holds nothing more

    // Read only.
    int64_t samples, ticks, late_ticks, stack_reads, torn_reads, gap_ns, lost_batches;
    int64_t longest_period_ns;
    int64_t events, dropped_events;
    int64_t round_trip_ns; // of its quickest clock probe, or 0
};
typedef ARRAY(struct node_row) node_rows;

struct listed_process {
    uint32_t pid;
    uint64_t start_ticks;
    const char *role, *title, *python, *command, *labels, *problem;
    bool is_alive, is_sampled;
    int64_t peak_kib, limit_kib; // of its closed segments; 0 for none
};
typedef ARRAY(struct listed_process) listed_processes;

// One life of one node's agent.
struct agent_row {
    int64_t id, node;
    uint64_t sequence;       // the last one stored
    int64_t segment;         // the open one, or 0
    uint64_t segment_number; // the agent's name for it
};

struct segment_row {
    int64_t id, node, agent;
    int64_t start_ns, end_ns; // on the node's monotonic clock
    int64_t real_offset_ns;   // add for its real time
    int64_t events_since_ns;  // none of its events starts earlier
};

struct clock_probe {
    int64_t monotonic_ns;
    int64_t offset_ns; // add for the run's time
    int64_t round_trip_ns;
};
typedef ARRAY(struct clock_probe) clock_probes;

struct recording;

// Close `*recording` even on failure. A `path` may also name a file in the run's folder.
MUST_CHECK bool recording_open(const char *path, struct recording **recording, struct run *run,
                               struct error *error);
// Starts `*run`, or else resumes the folder's unfinished run and describes that in `*run`.
MUST_CHECK bool recording_open_for_writing(const char *folder, struct recording **recording,
                                           struct run *run, struct error *error);
void recording_close(struct recording *recording);
const char *recording_folder(const struct recording *recording); // absolute
MUST_CHECK bool recording_check(const struct recording *recording, struct error *error);

// Writing. Nothing is kept until a commit.

void recording_put_settings(struct recording *recording, const struct run_settings *settings);
void recording_put_node(struct recording *recording, struct node_row *node); // sets a new one's id
// Unless the node `is_sampling`, each process stays marked as it last was.
void recording_put_inventory(struct recording *recording, const struct agent_row *agent,
                             const Wire__Inventory *inventory, bool is_sampling);
void recording_find_agent(struct recording *recording, int64_t node, uint64_t instance,
                          const char *boot_id, struct agent_row *agent);
// The delivery must come after `agent->sequence`. Those in between count as lost.
void recording_add_batch(struct recording *recording, struct agent_row *agent,
                         const Wire__Delivery *delivery);
void recording_add_probe(struct recording *recording, const struct agent_row *agent,
                         struct clock_probe probe);
// Stores the open segment's totals. It takes no more batches.
void recording_close_segment(struct recording *recording, struct agent_row *agent);

enum commit_result {
    COMMIT_DONE,
    COMMIT_BUSY,
    COMMIT_FAILED
};
MUST_CHECK enum commit_result recording_commit(struct recording *recording, int64_t length_ns,
                                               struct error *error);
// Leaves one file, which needs no write access to read.
MUST_CHECK bool recording_finish(struct recording *recording, int64_t length_ns,
                                 struct error *error);

// Reading. Text lives in `arena`.

void recording_read_run(struct recording *recording, struct run *run);
void recording_read_nodes(struct recording *recording, struct arena *arena, node_rows *nodes);
// Those with a problem first.
void recording_read_processes(struct recording *recording, int64_t node, bool only_alive,
                              size_t limit, struct arena *arena, listed_processes *processes);
int64_t recording_batch_bytes(struct recording *recording);
// Moves to the segment after `segment->id`; start from 0. Each agent's come in order of time.
bool recording_next_segment(struct recording *recording, struct segment_row *segment);
// A few from either side of the segment's middle, in order of time.
void recording_read_probes(struct recording *recording, const struct segment_row *segment,
                           clock_probes *probes);
// False if the segment is damaged; what came before the damage has then been decoded.
MUST_CHECK bool recording_decode_segment(struct recording *recording, int64_t segment,
                                         bool totals_will_do, struct decoder *decoder);
