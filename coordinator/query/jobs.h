// Which job each process is part of, and its role and rank there. These follow from the labels that
// it had last, so they hold for its whole life.
//
// A framework or a scheduler may name a job. Otherwise a job is a command with its descendants,
// together with the command of the same name on each other node.
#pragma once

#include "common/intern.h"
#include "facts/run.h"
#include "model/role.h"

#define NO_JOB 0 // for the processes of a recording that has no such labels

struct job_member {
    int64_t node; // an id
    struct listed_process process;
    Wire__Role role;
    uint32_t job;
    uint32_t parent;  // a pid, or 0
    const char *rank; // or null
    // What its own labels say of its job: a name that it was given, or else which command it is of.
    const char *key;
    bool is_key_given;
};

struct job_name {
    const char *whole;   // "train.py (Slurm job 12)"
    const char *command; // "train.py", or empty
    const char *given;   // "Slurm job 12", or empty
    int64_t id;          // in a continuous store's list, or 0
    bool has_ranks;
};

struct jobs {
    ARRAY(struct job_member) members; // in order of their start, on each node
    ARRAY(struct job_name) names;     // by job
    struct map by_pid;                // the latest member with a node and pid, plus 1
    struct map by_start;              // the same, with its start
    bool has_ranks;
    struct arena arena;
};

struct recording;

// With `keeps_commands_apart`, each command on each node is a job of its own.
void jobs_init(struct jobs *jobs, struct recording *recording, const node_rows *nodes,
               bool keeps_commands_apart);
void jobs_fini(struct jobs *jobs);
// Sets each `has_ranks`, once no member will move to another job.
void jobs_mark_ranked(struct jobs *jobs);

// With a start of 0, the latest. Null if it was never listed.
const struct job_member *jobs_find(const struct jobs *jobs, int64_t node, uint32_t pid,
                                   uint64_t start_ticks);
// By a shell pattern for its whole name, its command, or its id.
bool job_name_matches(const struct job_name *name, const char *pattern);
// "Slurm job 12" is also known as 12, and "pod ml/worker-0" with or without its namespace.
bool job_id_matches(const char *given, const char *pattern);
