// The agent's side of the protocol: polls for the plan, delivers batches until they are
// acknowledged, and probes the coordinator's clock.
#pragma once

#include "common/arena.h"
#include "proto/client.h"
#include "uplink/spool.h"

struct uplink_events {
    void *context;
    // Fills in what the node has and runs.
    void (*describe)(void *context, Wire__Poll *poll, bool with_inventory, struct arena *arena);
    // On any mode but SAMPLE, deliver the last batch before returning.
    void (*planned)(void *context, const Wire__Plan *plan);
};

struct uplink_settings {
    struct address coordinator;
    const char *token_file; // or null
    const char *node_name;  // or null for the host's
    bool is_quiet;          // logs only trouble
};

struct uplink;

struct uplink *uplink_create(uv_loop_t *loop, struct uplink_settings settings,
                             struct uplink_events events);
void uplink_destroy(struct uplink *uplink);

// Call it about once a second.
void uplink_maintain(struct uplink *uplink, int64_t now_ns);

void uplink_deliver(struct uplink *uplink, Wire__Delivery *delivery, bool starts_segment);
// Tells the coordinator that the description has changed.
void uplink_announce(struct uplink *uplink);
// Says goodbye once everything is delivered. The coordinator answers with RELEASE.
void uplink_leave(struct uplink *uplink);

bool uplink_is_connected(const struct uplink *uplink);
size_t uplink_undelivered(const struct uplink *uplink); // batches
