// A seeded run, written through the real store, with its own account of every sample.
#pragma once

#include "../fuzz/random.h"

#include "common/array.h"
#include "facts/time_range.h"
#include "model/sample.h"

#define MAX_NODES 4
#define MAX_THREADS 6 // on a node, two to a process
#define STACKS 5
#define GROUPS 3

// One thread in one slot. Its state is STATE_ABSENT while it is not sampled.
struct true_sample {
    uint8_t stack, state;
    uint32_t task; // 0 for none; its group is this modulo GROUPS
};

struct true_node {
    int64_t start_ns; // of its first slot, in the run's time
    ARRAY(struct true_sample) threads[MAX_THREADS];
};

struct random_run {
    int64_t period_ns, length_ns;
    size_t node_count, thread_count;
    struct true_node nodes[MAX_NODES];
};

// Node N is named "nodeN", and its thread T has the tid 100 + T and the pid 100 + T / 2 * 2. Stack
// S is the function "fS". Task N is "('gG-N', 0)" of Dask's, where G is its group. It leaves the
// run finished, or as a killed coordinator would.
void random_run_write(struct random_run *run, struct random *random, const char *folder);
void random_run_fini(struct random_run *run);
