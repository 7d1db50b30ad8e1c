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
    uint64_t clock_id;      // the same for agents that read the same monotonic clock
    struct spool_settings spool;
    bool is_quiet; // logs only trouble
};

struct uplink;

struct uplink *uplink_create(const struct uplink_settings *settings, struct uplink_world world,
                             struct uplink_events events);
// One that delivers an earlier agent's spool under that agent's identity, as if it were leaving. It
// takes the spool over, and uses the connection of `own`, which goes without until it is destroyed.
struct uplink *uplink_create_for_earlier(struct uplink *own, const struct spool *spool);
void uplink_destroy(struct uplink *uplink);

// What the connection brings.
struct client_events uplink_client_events(struct uplink *uplink);
// Call it at the start, and then about once a second. Nothing else dials.
void uplink_maintain(struct uplink *uplink);

// False if the segment should end soon.
bool uplink_deliver(struct uplink *uplink, Wire__Delivery *delivery, bool starts_segment);
// Tells the coordinator that the description has changed.
void uplink_announce(struct uplink *uplink);
// A TraceReport, a HeapReport or a Checkup. It is lost if there is no connection.
void uplink_report(struct uplink *uplink, ProtobufCMessage *report);
// Says goodbye once everything is delivered. The coordinator answers with RELEASE.
void uplink_leave(struct uplink *uplink);
// Call it last. True if all that is undelivered is now on the disk, for the node's next agent.
bool uplink_save_for_next(struct uplink *uplink);

const struct spool_origin *uplink_origin(const struct uplink *uplink);
bool uplink_has_finished(const struct uplink *uplink); // for an earlier agent
unsigned uplink_refusals(const struct uplink *uplink); // since the last receipt
bool uplink_is_connected(const struct uplink *uplink);
size_t uplink_undelivered(const struct uplink *uplink); // batches
