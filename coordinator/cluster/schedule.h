// Which nodes to sample.
#pragma once

#include "common/base.h"

enum node_kind {
    KIND_CPU,
    KIND_GPU,
    KIND_COUNT
};

struct candidate {
    int64_t id; // in order of joining
    bool is_present, is_head;
    enum node_kind kind;

    // In and out.
    bool is_sampled;
    int64_t turn_ns; // when it was last chosen; 0 for never
};

struct schedule {
    int64_t nodes, gpu_nodes; // negative for no limit
    int64_t lend_after_ns;
    int64_t rotate_ns; // the length of a turn; 0 for no end

    struct vacancy {
        int64_t places, lent;
        int64_t since_ns; // when the latest place fell empty
    } vacancies[KIND_COUNT];
    int64_t last_turn_ns;
};

// Heads are sampled and take no place. A sampled node keeps its place until its turn ends, unless
// that was on loan. An empty place goes to whoever has waited longest. Reorders `candidates`.
void schedule_update(struct schedule *schedule, struct candidate **candidates, size_t count,
                     int64_t now_ns);
