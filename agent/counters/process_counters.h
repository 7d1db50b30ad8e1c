// One process's CPU, disk traffic and throttling.
#pragma once

#include "codec/encoder.h"
#include "counters/cgroup.h"
#include "counters/counter_delta.h"
#include "counters/disk_traffic.h"

struct process_counters {
    pid_t pid;
    struct counter_delta cpu, read, written;
    struct disk_traffic disk;
    struct cgroup cgroup;
    struct cpu_quota quota;
    int64_t millicores; // that the quota and its affinity leave it; 0 for the whole node
    struct throttling throttling;
    int64_t read_ns, next_quota_ns;
};

// `parents` are of the process that it has just been forked from, or null.
void process_counters_init(struct process_counters *counters, pid_t pid,
                           const struct process_counters *parents, int64_t now_ns);
void process_counters_fini(struct process_counters *counters);

// Adds what is not zero since the last call. `cpu_ns` is a recent look at its clock: while that
// stands still, this costs nothing.
void process_counters_read(struct process_counters *counters, int64_t cpu_ns, int64_t now_ns,
                           uint32_t row, struct encoder *encoder);
