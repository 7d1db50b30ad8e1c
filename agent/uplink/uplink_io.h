// An uplink in the real world: on an event loop, a socket and the node's clock.
#pragma once

#include "uplink/handover.h"

struct uplink_io {
    // The caller sets these, and keeps what they point to.
    uv_loop_t *loop;
    const struct endpoint *coordinator;
    const char *token_file; // or null

    struct uplink *uplink;
    struct handover handover;
    struct client *client;
};

// Fills in the settings' instance, coordinator and clock. It must not move afterwards.
void uplink_io_init(struct uplink_io *io, struct uplink_settings settings,
                    struct uplink_events events);
// The loop must run once more to free the memory.
void uplink_io_fini(struct uplink_io *io);
