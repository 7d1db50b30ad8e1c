// RUN/recording.sqlite. No other module knows its tables; docs/recording.md describes them.
//
// Most calls return no status. The first failure sticks, later calls do nothing, and
// recording_check(), recording_commit() and recording_finish() report it.
#pragma once

#include "codec/decoder.h"
#include "common/machine.h"
#include "common/options.h"
#include "model/labels.h"
#include "wire/link.pb-c.h"
#include "wire/message.h"

#define RECORDING_FILE "recording.sqlite"
#define RECORDING_FORMAT 1
#define UNLIMITED (-1)
#define EVERY_PID 0

struct run_settings {
    int64_t period_ns;
    int64_t nodes, gpu_nodes, max_targets; // or UNLIMITED
    unsigned include;
    Wire__Native native;
    enum source_mode source;
    double cpu_budget;
    bool is_paused; // as a node starts out
    struct labels labels;
    int64_t rotate_ns, keep_ns; // or 0
};

// Times in a run count from its start.
struct run {
    uint64_t id;
    char host[HOST_NAME_MAX + 1], boot_id[40];
    int64_t started_real_ns;
    int64_t started_monotonic_ns; // in that boot
    int64_t nominal_period_ns;
    int64_t length_ns;    // so far
    int64_t forgotten_ns; // segments that ended before this were dropped
    bool is_finished;
    struct run_settings settings;

    int64_t ray_withheld; // tasks
    struct error ray_problem;
};

// Over all the lives of a node's agent.
struct node_counts {
    int64_t samples, ticks, late_ticks, stack_reads, torn_reads, events, dropped_events;
    int64_t native_reads, native_misses;
    int64_t stored_ns, gap_ns, lost_batches, lost_ns;
    int64_t longest_period_ns, slowed_period_ns;
    int64_t round_trip_ns; // of its quickest clock probe, or 0
};

struct node_row {
    int64_t id;
    const char *name; // the given one, with a number after it if that was taken
    const char *given_name, *machine, *host;
    uint64_t place;
    uint32_t gpus;
    bool is_head, is_sampled, is_paused, is_connected;
    bool is_flushed;       // its agent has said that it holds nothing more
    int64_t turn_ns;       // when it was last chosen
    int64_t interruptions; // agents that were replaced before they had flushed

    struct node_counts counts; // read only
};
typedef ARRAY(struct node_row) node_rows;

struct listed_process {
    uint32_t pid;
    uint64_t start_ticks;
    const char *role, *title, *python, *command, *labels, *problem;
    bool is_alive, is_sampled;
    bool is_elsewhere;           // another node's agent samples it
    bool is_singled_out;         // paused on a node that is not, or the reverse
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
    int64_t period_ns, batch_bytes;
    int64_t real_offset_ns;  // add for its real time
    int64_t run_start_ns;    // roughly
    int64_t events_since_ns; // none of its events starts earlier; 0 if that is not known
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
// Starts `*run` in a new or empty folder, or else describes the folder's own run in `*run`, and
// resumes it unless finished.
MUST_CHECK bool recording_open_for_writing(const char *folder, struct recording **recording,
                                           struct run *run, struct error *error);
void recording_close(struct recording *recording);
const char *recording_folder(const struct recording *recording); // absolute
MUST_CHECK bool recording_check(const struct recording *recording, struct error *error);
// To a reader a cut or damaged file is no failure: each query gives the rows that it can reach.
bool recording_is_damaged(const struct recording *recording);
// The run is unfinished, and its file has been parted from the write-ahead log.
bool recording_lacks_log(const struct recording *recording);
// Fails if writing to `path`, which may be null, would destroy a recording.
MUST_CHECK bool recording_protect(const char *path, struct error *error);

// Writing. Nothing is kept until a commit.

void recording_put_settings(struct recording *recording, const struct run_settings *settings);
void recording_put_node(struct recording *recording, struct node_row *node); // sets a new one's id
// Unless the node `is_sampling`, each process stays marked as it last was.
void recording_put_inventory(struct recording *recording, const struct agent_row *agent,
                             const Wire__Inventory *inventory, bool is_sampling);
// Of the node's living processes.
void recording_single_out(struct recording *recording, int64_t node, uint32_t pid, bool is_out);
MUST_CHECK bool recording_find_agent(struct recording *recording, uint64_t instance,
                                     struct agent_row *agent);
void recording_add_agent(struct recording *recording, int64_t node, uint64_t instance,
                         const char *boot_id, struct agent_row *agent);
// With all that it has delivered.
void recording_move_agent(struct recording *recording, struct agent_row *agent, int64_t node);
// The delivery must come after `agent->sequence`. Those in between count as lost.
void recording_add_batch(struct recording *recording, struct agent_row *agent,
                         const Wire__Delivery *delivery);
// The agent has made this many batches, of this length in all, and holds none of them any more.
void recording_count_lost(struct recording *recording, struct agent_row *agent, uint64_t batches,
                          int64_t length_ns);
void recording_add_probe(struct recording *recording, const struct agent_row *agent,
                         struct clock_probe probe);
// It then takes no more batches, and waits for its seal.
void recording_close_segment(struct recording *recording, struct agent_row *agent);
void recording_close_all_segments(struct recording *recording);
// Drops the closed segments that ended `keep_ns` before the last sample, and all else as old.
void recording_forget(struct recording *recording, int64_t keep_ns, int64_t now_ns);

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
// What its agents have said that they cannot see.
void recording_read_notices(struct recording *recording, int64_t node, struct arena *arena,
                            text_list *notices);
bool recording_has_process(struct recording *recording, int64_t node, uint32_t pid); // alive
// Workers that could have been sampled, and at their end were not.
int64_t recording_count_passed_over(struct recording *recording, int64_t node);
int64_t recording_count_elsewhere(struct recording *recording, int64_t node);
void recording_read_singled_out(struct recording *recording, int64_t node, struct arena *arena,
                                Wire__Plan *plan);
int64_t recording_batch_bytes(struct recording *recording);
// Moves to the segment after `segment->id`; start from 0. Each agent's come in order of time.
bool recording_next_segment(struct recording *recording, struct segment_row *segment);
// Those within the segment and a few on either side, in order of time.
void recording_read_probes(struct recording *recording, const struct segment_row *segment,
                           clock_probes *probes);
// False if the segment is damaged; what came before the damage has then been decoded.
MUST_CHECK bool recording_decode_segment(struct recording *recording, int64_t segment,
                                         bool totals_will_do, struct decoder *decoder);
