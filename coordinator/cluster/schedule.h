// Which nodes to sample.
#pragma once

#include "common/base.h"

enum node_kind {
    KIND_CPU,
    KIND_GPU,
    KIND_COUNT
};

struct candidate {
    bool is_present, is_head;
    enum node_kind kind;
    bool is_sampled; // in and out
};

struct schedule {
    int64_t nodes, gpu_nodes; // negative for no limit
    int64_t lend_after_ns;

    struct vacancy {
        int64_t places, lent;
        int64_t since_ns; // when the latest place fell empty
    } vacancies[KIND_COUNT];
};

// Heads are sampled and take no place. A sampled node keeps its place unless that was on loan, and
// earlier candidates come first.
void schedule_update(struct schedule *schedule, struct candidate **candidates, size_t count,
                     int64_t now_ns);
