// Delivers what earlier agents of this node have left in the spool's folder. The coordinator takes
// one agent of a node at a time, so the connection speaks for each of them in turn, and then for
// this one. Their batches keep their instance and numbers, so none is stored twice.
#pragma once

#include "uplink/leftovers.h"
#include "uplink/uplink.h"

struct handover {
    struct uplink *own;     // the caller's
    struct uplink *earlier; // or null
    struct uplink_world world;
    struct leftovers leftovers;
    uint64_t run;
    int64_t search_until_ns;
};

void handover_init(struct handover *handover, struct uplink *own, struct spool_settings settings,
                   struct uplink_world world);
// What is not yet delivered stays on the disk.
void handover_fini(struct handover *handover);

// These take the place of the uplink's.
struct client_events handover_client_events(struct handover *handover);
void handover_maintain(struct handover *handover);
