// What cluster.c and requests.c share.
#pragma once

#include "cluster/cluster.h"
#include "cluster/overload.h"

struct cluster {
    struct recording *recording;
    struct cluster_events events;
    uint64_t run_id;
    struct run_settings settings;
    struct node_table table;
    struct schedule schedule;
    struct overload overload;
    bool is_stopping, is_awaited;
    int64_t settled_ns, committed_ns, next_load_check_ns;
    int64_t glimpse_end_ns; // until then, standby nodes are sampled too
};
