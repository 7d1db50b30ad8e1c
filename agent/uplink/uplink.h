// The agent's side of the protocol, with no socket or clock of its own: polls for the plan,
// delivers batches until they are acknowledged, and probes the coordinator's clock.
#pragma once

#include "common/machine.h"
#include "link/client.h"
#include "uplink/spool.h"

struct uplink_events {
    void *context;
    // Fills in what the node has and runs.
    void (*describe)(void *context, Wire__Poll *poll, bool with_inventory, struct arena *arena);
    // Deliver all that has been sampled before returning. The plan lasts until the next call.
    void (*planned)(void *context, const Wire__Plan *plan);
    // May be null.
    Wire__Dump *(*dump)(void *context, const Wire__Plan *plan, struct arena *arena);
};

struct uplink_world {
    void *context;
    int64_t (*now_ns)(void *context); // the node's monotonic clock
    void (*dial)(void *context);      // ends any earlier connection, which is not heard of again
    void (*send)(void *context, const Wire__Request *request);
    void (*log)(void *context, const char *line);
};

struct uplink_settings {
    struct machine machine;
    uint64_t instance;      // random, and not 0
    const char *node_name;  // or null for the host's
    struct url coordinator; // for the log
    struct spool_settings spool;
    bool is_quiet; // logs only trouble
};

struct uplink;

struct uplink *uplink_create(const struct uplink_settings *settings, struct uplink_world world,
                             struct uplink_events events);
void uplink_destroy(struct uplink *uplink);

// What the connection brings.
struct client_events uplink_client_events(struct uplink *uplink);
// Call it at the start, and then about once a second. Nothing else dials.
void uplink_maintain(struct uplink *uplink);

// False if the segment should end soon.
bool uplink_deliver(struct uplink *uplink, Wire__Delivery *delivery, bool starts_segment);
// Tells the coordinator that the description has changed.
void uplink_announce(struct uplink *uplink);
// It is lost if there is no connection.
void uplink_report_trace(struct uplink *uplink, Wire__TraceReport *report);
void uplink_report_heaps(struct uplink *uplink, Wire__HeapReport *report);
// Says goodbye once everything is delivered. The coordinator answers with RELEASE.
void uplink_leave(struct uplink *uplink);

bool uplink_is_connected(const struct uplink *uplink);
size_t uplink_undelivered(const struct uplink *uplink); // batches
