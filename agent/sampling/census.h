// Keeps track of the node's processes through fork, exec, exit and the reuse of ids. Its cost
// follows what changed, not how many processes there are.
#pragma once

#include "sampling/child_cpu.h"
#include "sampling/program.h"
#include "sampling/scope.h"

struct process {
    pid_t pid, parent;
    uint64_t start_ticks, image, virtual_size;
    int64_t cpu_ns, checked_ns, started_ns;
    bool is_root;
    bool is_listed; // its program is among the census's
    bool has_run;   // since the last look
    int64_t next_look_ns;
    struct program *program;
    struct membership membership;
    struct child_cpu children;
    int64_t unsampled_ns; // of its own CPU time, while the node was being sampled
};

struct census_events {
    void *context;
    void (*ending)(void *context, struct program *program,
                   bool has_died); // or else an exec; may be null
};

struct census {
    struct scope scope; // the caller's
    struct census_events events;
    ARRAY(struct process *) processes;
    ARRAY(struct program *) programs;
    bool admits_all;  // not only Python and the frameworks' own programs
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

// Takes the first census. Fails if a root does not exist. Finish it either way.
MUST_CHECK bool census_init(struct census *census, struct scope scope, struct census_events events,
                            int64_t now_ns, struct error *error);
void census_fini(struct census *census);

// Adds a root. One that is known is looked at again, since it may just have let us read it.
void census_admit(struct census *census, pid_t pid);
void census_admit_ray_job(struct census *census, uint32_t id);
void census_admit_all(struct census *census, bool admits_all);
void census_update(struct census *census, int64_t now_ns);
// Looks only for new processes, and cheaply enough for every tick. True if it has found a fork of a
// program.
bool census_find_forks(struct census *census, int64_t now_ns);
// Checks one process at once, because reading it failed. Its program may end.
void census_check(struct census *census, pid_t pid, int64_t now_ns);
// The same for all of them.
void census_check_all(struct census *census, int64_t now_ns);

// Starts or stops counting the CPU time that ended children used and no sample has.
void census_count_missed(struct census *census, bool counts);
// What that has come to since the last time.
int64_t census_take_missed_ns(struct census *census, bool is_last);
