// The coordinator's side of the agents' protocol, with no socket or clock of its own. Times are the
// run's.
#pragma once

#include "proto/channel.h"
#include "recording/recording.h"

#define MAX_NODES 20000

struct cluster_events {
    void *context;
    void (*reply)(void *context, connection_id connection, const Wire__Reply *reply);
    void (*log)(void *context, const char *node, const char *event);
};

struct cluster;

// Takes up the nodes of a resumed run. The recording must outlive the cluster.
struct cluster *cluster_create(struct recording *recording, const struct run *run,
                               int64_t lend_after_ns, struct cluster_events events, int64_t now_ns);
void cluster_destroy(struct cluster *cluster);

MUST_CHECK bool cluster_handle_poll(struct cluster *cluster, connection_id connection,
                                    const Wire__Poll *poll, int64_t now_ns, struct error *refusal);
MUST_CHECK bool cluster_handle_delivery(struct cluster *cluster, connection_id connection,
                                        const Wire__Delivery *delivery, int64_t now_ns,
                                        struct error *refusal);
void cluster_handle_disconnection(struct cluster *cluster, connection_id connection,
                                  int64_t now_ns);

// Does all that the requests and the time call for: schedules, commits, and only then sends
// receipts and plans. Call it soon after a request, and a few times a second. False if the
// recording cannot be written.
MUST_CHECK bool cluster_settle(struct cluster *cluster, int64_t now_ns, struct error *error);

void cluster_set_paused(struct cluster *cluster, bool is_paused);
void cluster_stop(struct cluster *cluster);
// After a stop: whether every node has flushed or been lost.
bool cluster_has_stopped(const struct cluster *cluster);
