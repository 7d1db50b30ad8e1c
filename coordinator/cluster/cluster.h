// The coordinator's side of the agents' protocol, with no socket or clock of its own. Times are the
// run's.
#pragma once

#include "cluster/order.h"

struct cluster_events {
    void *context;
    void (*reply)(void *context, connection_id connection, const Wire__Reply *reply);
    void (*node_changed)(void *context, const char *node, const char *change);      // in words
    void (*dumped)(void *context, const struct node *node, const Wire__Dump *dump); // may be null
    // These come only after an order.
    void (*traced)(void *context, const struct node *node, const Wire__TraceReport *report);
    void (*counted)(void *context, const struct node *node, const Wire__HeapReport *report);
    void (*checked)(void *context, const struct node *node, const Wire__Checkup *checkup);
};

struct cluster;

// Takes up the nodes of a resumed run. The recording must outlive the cluster.
struct cluster *cluster_create(struct recording *recording, const struct run *run,
                               int64_t lend_after_ns, struct cluster_events events, int64_t now_ns);
void cluster_destroy(struct cluster *cluster);

// Any request but a command. False if it was refused, which the caller has been told.
bool cluster_handle_request(struct cluster *cluster, connection_id connection,
                            const Wire__Request *request, int64_t now_ns);
void cluster_handle_disconnection(struct cluster *cluster, connection_id connection,
                                  int64_t now_ns);

// Does all that the requests and the time call for: schedules, commits, and only then sends
// receipts and plans. Call it a few times a second, and sooner when somebody waits for it. While
// nobody does, a large cluster commits only about once a second. False if the recording cannot be
// written.
MUST_CHECK bool cluster_settle(struct cluster *cluster, int64_t now_ns, struct error *error);
bool cluster_is_awaited(const struct cluster *cluster);

const struct run_settings *cluster_settings(const struct cluster *cluster);
// The period in the plans, if overload has made it longer than the setting; else 0.
int64_t cluster_lowered_period_ns(const struct cluster *cluster);
// For SUSPEND, RESUME, FLUSH, CHANGE, DUMP, TRACE, HEAP and CHECKUP. The settings come into force
// with it.
MUST_CHECK bool cluster_give_order(struct cluster *cluster, const Wire__Command *command,
                                   const struct run_settings *settings, struct order *order,
                                   struct error *error);

// Has the standby nodes that are not paused sampled until then. False if there is none.
bool cluster_glimpse_standby(struct cluster *cluster, int64_t until_ns);

void cluster_stop(struct cluster *cluster);
// After a stop: how many nodes have neither flushed nor been lost, and the first of them.
size_t cluster_count_laggards(const struct cluster *cluster, const char **first);
