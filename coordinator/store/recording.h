// RUN/recording.sqlite. No other module knows its tables; docs/recording.md describes them.
//
// Most calls return no status. The first failure sticks, later calls do nothing, and
// recording_check(), recording_commit() and recording_finish() report it.
#pragma once

#include "facts/run.h"
#include "facts/time_range.h"

#define RECORDING_FORMAT 2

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
    int64_t period_ns, batch_bytes, samples;
    int64_t real_offset_ns;  // add for its real time
    int64_t run_start_ns;    // roughly
    int64_t events_since_ns; // none of its events starts earlier; 0 if that is not known
};

typedef ARRAY(struct segment_row) segment_rows;

struct clock_probe {
    int64_t monotonic_ns;
    int64_t offset_ns; // add for the run's time
    int64_t round_trip_ns;
};
typedef ARRAY(struct clock_probe) clock_probes;

// What a continuous store's nodes, processes, deaths and notices are read for.
struct recording_scope {
    struct time_range time;
    int64_t job; // or 0 for all of that time
};

struct recording;

// Close `*recording` even on failure. A `path` may also name a file in the run's folder.
MUST_CHECK bool recording_open(const char *path, struct recording **recording, struct run *run,
                               struct error *error);
// Starts `*run` in a new or empty folder, or else describes the folder's own run in `*run`, and
// resumes it unless finished.
MUST_CHECK bool recording_open_for_writing(const char *folder, struct recording **recording,
                                           struct run *run, struct error *error);
// The paths of the files that a recording in that folder may have, and then null.
const char *const *recording_list_files(const char *folder, struct arena *arena);
void recording_remove(const char *folder); // one that is closed
// An empty one, in memory or a temporary file. It is never committed.
struct recording *recording_open_temporary(void);
// It then keeps a list of jobs, and can outlast its detail. One that was finished goes on.
void recording_make_continuous(struct recording *recording, struct run *run);
void recording_set_scope(struct recording *recording, struct recording_scope scope);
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
// It then takes no more batches, and waits for a window.
void recording_close_segment(struct recording *recording, struct agent_row *agent);
void recording_close_all_segments(struct recording *recording);
// Drops the windows that ended `keep_ns` before the last sample, and all else as old.
void recording_drop_expired(struct recording *recording, int64_t keep_ns, int64_t now_ns);

struct retention {
    int64_t keep_ns, detail_ns, bytes;
};
// Of a continuous store: drops one window's detail, or one window. False if none is due.
bool recording_thin(struct recording *recording, struct retention retention, int64_t now_ns);
void recording_pin(struct recording *recording, int64_t time_ns); // keeps the detail around it
int64_t recording_used_bytes(struct recording *recording);

struct store_health {
    int64_t connected, sampled; // nodes
    int64_t lost_ns, gap_ns, interruptions, lag_ns;
};
// Of a continuous store, with the incidents since then.
struct store_health recording_read_health(struct recording *recording, int64_t since_ns,
                                          int64_t now_ns);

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
// Of the scope of a continuous store, the part that has only sums; zeroed if there is none.
struct time_range recording_read_thin_time(struct recording *recording);
// Those with a problem first.
void recording_read_processes(struct recording *recording, int64_t node, bool only_alive,
                              size_t limit, struct arena *arena, listed_processes *processes);
// Adds those of one process on each node that has this label.
void recording_read_labels_with(struct recording *recording, const char *key, struct arena *arena,
                                text_list *labels);
// What its agents have said that they cannot see.
void recording_read_notices(struct recording *recording, int64_t node, struct arena *arena,
                            text_list *notices);
bool recording_has_notice(struct recording *recording, const char *message); // from any agent
bool recording_has_process(struct recording *recording, int64_t node, uint32_t pid); // alive
// Workers that could have been sampled, and at their end were not.
int64_t recording_count_passed_over(struct recording *recording, int64_t node);
int64_t recording_count_elsewhere(struct recording *recording, int64_t node);
void recording_read_singled_out(struct recording *recording, int64_t node, struct arena *arena,
                                Wire__Plan *plan);
// These two replace the list, in order of time. A segment waits until it is in a closed window.
void recording_read_segments(struct recording *recording, int64_t node, segment_rows *segments);
void recording_read_waiting_segments(struct recording *recording, segment_rows *segments);
int64_t recording_count_waiting_segments(struct recording *recording);
// The first closed leaf window with a greater id; or 0. Leaves close in the order of their ids.
int64_t recording_next_leaf(struct recording *recording, int64_t after, struct time_range *time);
// The first that ended by then, and that no window has taken.
MUST_CHECK bool recording_find_closed_segment(struct recording *recording, int64_t before_ns,
                                              struct segment_row *segment);
// Those within the segment and a few on either side, in order of time.
void recording_read_probes(struct recording *recording, const struct segment_row *segment,
                           clock_probes *probes);
