// What a recording says of a run, beside its facts: settings, nodes, processes, deaths and sources.
#pragma once

#include "common/machine.h"
#include "common/options.h"
#include "model/labels.h"
#include "model/sample.h"
#include "wire/link.pb-c.h"
#include "wire/message.h"

#define RECORDING_FILE "recording.sqlite"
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
    bool is_finished, is_continuous;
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
    uint64_t fingerprint;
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

    // In a continuous store.
    int64_t id, job; // the second is 0 until it is assigned
    const char *job_key;
};
typedef ARRAY(struct listed_process) listed_processes;

#define STILL_RUNNING INT64_MAX

// Of a continuous store.
struct job_row {
    int64_t id;
    const char *name, *command, *key;
    int64_t start_ns, end_ns; // the second may be STILL_RUNNING
    const char *review;       // JSON
};
typedef ARRAY(struct job_row) job_rows;

struct census_row {
    int64_t id, node, time_ns, private_bytes;
    struct listed_process process;
};
typedef ARRAY(struct census_row) census_rows;

struct last_stack {
    uint32_t tid;
    const char *thread, *task, *state;
    const char *stack; // a line for each frame, root first
};

struct death {
    int64_t node;
    struct listed_process process;
    int64_t time_ns; // the run's
    Wire__Cause cause;
    uint32_t code;
    int64_t resident_kib, limit_kib;
    struct last_stack *stacks; // the likeliest culprit first
    size_t stack_count;
};
typedef ARRAY(struct death) death_list;

struct source {
    int64_t node;
    uint32_t pid; // of a process that has another version than the rest of its node; else 0
    const char *path, *commit;
    int64_t text; // an id; equal texts have the same
    bool has_changed;
};

const char *cause_name(Wire__Cause cause);
Wire__Cause cause_of_name(const char *name);
