// Keeps track of the node's processes through fork, exec, exit and the reuse of ids. Its cost
// follows what changed, not how many processes there are.
#pragma once

#include "discovery/child_cpu.h"
#include "discovery/program.h"
#include "discovery/scope.h"

struct process {
    pid_t pid, parent;
    uint64_t start_ticks, image, virtual_size;
    int64_t cpu_ns, checked_ns, started_ns;
    bool is_root;
    bool is_ours;      // the agent or its helper
    bool is_unstarted; // a fork that was too new to look at
    bool is_listed;    // its program is among the discovery's
    bool has_run;      // since the last look
    int64_t next_look_ns;
    struct program *program;
    struct membership membership;
    struct child_cpu children;
    int64_t unsampled_ns; // of its own CPU time, while the node was being sampled
};

struct discovery_events {
    void *context;
    void (*ending)(void *context, struct program *program,
                   bool has_died); // or else an exec; may be null
};

struct discovery {
    struct scope scope; // the caller's
    struct discovery_events events;
    ARRAY(struct process *) processes;
    program_list programs;
    bool admits_all;  // not only Python and the frameworks' own programs
    pid_t helper_pid; // the caller's to set, before the next update; or 0
    uint64_t version; // grows whenever the inventory would differ

    struct map by_pid;
    struct family family;
    size_t cursor;
    int loadavg_fd;
    pid_t last_pid, earlier_last_pid, last_quick_pid;
    int64_t sampled_since_ns; // 0 unless the node is being sampled
    int64_t missed_ns;        // by the children of processes that have ended
    int64_t now_ns, next_listing_ns;
};

// Lists the processes. Fails if a root does not exist. Finish it either way.
MUST_CHECK bool discovery_init(struct discovery *discovery, struct scope scope,
                               struct discovery_events events, int64_t now_ns, struct error *error);
void discovery_fini(struct discovery *discovery);

// Adds a root. One that is known is looked at again, since it may just have let us read it.
void discovery_admit(struct discovery *discovery, pid_t pid);
void discovery_admit_ray_job(struct discovery *discovery, uint32_t id);
void discovery_admit_all(struct discovery *discovery, bool admits_all);
void discovery_update(struct discovery *discovery, int64_t now_ns);
// Looks only for new processes, and cheaply enough for every tick. True if it has found a fork of a
// program.
bool discovery_find_forks(struct discovery *discovery, int64_t now_ns);
// Checks one process at once, because reading it failed. Its program may end.
void discovery_check(struct discovery *discovery, pid_t pid, int64_t now_ns);
// The same for all of them.
void discovery_check_all(struct discovery *discovery, int64_t now_ns);

// Starts or stops counting the CPU time that ended children used and no sample has.
void discovery_count_missed(struct discovery *discovery, bool counts);
// What that has come to since the last time.
int64_t discovery_take_missed_ns(struct discovery *discovery, bool is_last);
